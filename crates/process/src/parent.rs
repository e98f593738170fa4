//! The child's side: talking to the parent over standard input and output, and ending with it.

use std::io::{self, BufWriter, Write};

use crate::frame::Frame;

/// Waits for the parent's next frame.
pub fn receive() -> io::Result<Frame> {
    Frame::read(&mut io::stdin().lock(), |_| {})
}

/// Sends a frame to the parent. It blocks while the parent is behind.
pub fn send(frame: &Frame) -> io::Result<()> {
    let mut writer = BufWriter::new(io::stdout().lock());
    // The line break ends whatever a driver has left unfinished on the same stream.
    writer.write_all(b"\n")?;
    frame.write(&mut writer)
}

/// Passes the parent's further frames to `on_frame` on another thread, and exits with `code` once the parent is gone.
///
/// However the parent ends, the system closes its end of this process's standard input.
pub fn listen(code: i32, on_frame: impl FnMut(Frame) + Send + 'static) {
    std::thread::spawn(move || {
        std::iter::from_fn(|| receive().ok()).for_each(on_frame);
        std::process::exit(code);
    });
}
