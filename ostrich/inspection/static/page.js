// What the viewer's parts share: the page's elements, and the server.
export const $ = (selector) => document.querySelector(selector);
export const stated = () => new URLSearchParams(location.hash.slice(1));
// As it stands in the address, since a file's name need not be UTF-8.
export const slideText = () => location.hash.match(/[#&]slide=([^&]*)/)?.[1] ?? "";
const slide = slideText();

export const address = (question, query = {}) => `${question}?slide=${slide}&${new URLSearchParams(query)}`;
export const figure = (value) => (Math.abs(value) >= 1000 ? Math.round(value).toLocaleString("en") : `${+value.toPrecision(3)}`);

export function element(name, properties = {}, ...children) {
  const made = Object.assign(document.createElement(name), properties);
  made.append(...children);
  return made;
}

export async function ask(question, query) {
  const response = await fetch(address(question, query)).catch(() => {
    throw new Error("The viewer has stopped. Start it again, and open the address that it prints.");
  });
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

// Runs a job again when it ends, if it was called meanwhile. So no queue builds up behind a drag.
export function latest(job) {
  let running = false, due = false;
  return async () => {
    due = true;
    if (running) return;
    running = true;
    try {
      while (due) {
        due = false;
        await job();
      }
    } finally {
      running = false;
    }
  };
}

addEventListener("unhandledrejection", (event) => {
  $("#problem").textContent = event.reason.message;
  event.preventDefault();
});
