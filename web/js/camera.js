// The webcam, which shows in the page's element `#camera`.
import { pixelsOf } from "./files.js";

const CURES = {
  NotAllowedError: "The browser may not use the webcam. Allow it in this site's settings, or add pictures instead.",
  NotFoundError: "This computer has no webcam. Add pictures instead.",
  NotReadableError: "The webcam does not answer. Close any other program that is using it.",
};

/** @type {Promise<MediaStream> | undefined} */
let stream;

export const camera = {
  async start() {
    this.stop();
    const asked = (stream = navigator.mediaDevices.getUserMedia({ video: { facingMode: "environment" } }));
    try {
      const srcObject = await asked;
      if (asked === stream) await Object.assign(document.getElementById("camera"), { srcObject, muted: true, playsInline: true }).play();
    } catch (cause) {
      if (asked === stream) throw new Error(CURES[cause.name] ?? `The webcam did not start (${cause.message}).`, { cause });
    }
  },

  /** Also ends a stream that the user has yet to allow. */
  stop() {
    stream?.then((started) => started.getTracks().forEach((track) => track.stop())).catch(() => {});
    stream = undefined;
  },

  /**
   * The square middle of what it sees now, as red, green, blue and alpha.
   * @param {number} side
   */
  async frame(side) {
    const video = document.getElementById("camera");
    if (video?.srcObject?.active) return pixelsOf(video, side, side);
    this.stop();
    throw new Error("The webcam has stopped.");
  },
};
