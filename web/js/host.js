// What a browser tells of its machine, as a run's host record. It knows no processor, load, driver or power.

/** Each browser also names those after it in its user agent. */
const BROWSERS = { Edge: /Edg\/(\d+)/, Firefox: /Firefox\/(\d+)/, Chrome: /Chrome\/(\d+)/, Safari: /Version\/([\d.]+)/ };
const SYSTEMS = { android: /Android/, ios: /iPhone|iPad/, chromeos: /CrOS/, windows: /Windows/, macos: /Mac OS/, linux: /Linux/ };

export function describeHost() {
  const { userAgent, hardwareConcurrency } = navigator;
  const find = (patterns) => Object.entries(patterns).find(([, pattern]) => pattern.test(userAgent));
  const [browser, version] = find(BROWSERS) ?? [];
  // `deviceMemory` is left out: it is rounded and capped, so it would pass for the size of a smaller machine.
  return {
    name: "browser",
    platform: find(SYSTEMS)?.[0],
    cores: hardwareConcurrency,
    libraries: browser && { [browser]: userAgent.match(version)[1] },
    time: Math.floor(Date.now() / 1000),
  };
}
