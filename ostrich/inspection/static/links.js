// Added to the pages that the viewer serves: links from each slide and each crop to its view.
{
  const root = `/${location.pathname.split("/")[1]}/`;
  const viewOf = (report, text, place = "") => {
    const slide = new URL(report).pathname.slice(root.length, -"/report.html".length);
    const href = `${root}.viewer/viewer.html#slide=${slide}${place}`;
    return Object.assign(document.createElement("a"), { href, textContent: text, className: "view" });
  };
  if (location.pathname.endsWith("/report.html")) {
    document.querySelector("h1").after(viewOf(location, "Open in the viewer"));
    for (const caption of document.querySelectorAll("[data-x]")) {
      caption.append(" ", viewOf(location, "view", `&x=${caption.dataset.x}&y=${caption.dataset.y}&zoom=0`));
    }
  } else {
    for (const link of document.querySelectorAll("tbody a")) link.after(" · ", viewOf(link.href, "view"));
  }
}
