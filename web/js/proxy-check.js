// An agent adds this script to the page that it serves, for the two ways in which a proxy keeps the page's own from loading.
// Its address is the page's plus a query, and it is no module, so it arrives in both cases.

// Without a final slash, every other file would be asked of the proxy itself.
if (!/\/(index\.html)?$/.test(location.pathname)) {
  location.replace(`${location.origin}${location.pathname}/${location.search}${location.hash}`);
} else {
  // Modules come with an Origin header, which the agent refuses unless it knows the proxy's address.
  document.querySelector('script[type="module"]').addEventListener("error", () => {
    document.querySelector(".boot").textContent =
      "Digit Derby's scripts did not load. If you reach it through a proxy, such as Jupyter's or Open OnDemand's, " +
      `start the agent again with --public-url ${new URL(".", location.href)} and open the link that it prints. ` +
      "Otherwise, reload the page.";
  });
}
