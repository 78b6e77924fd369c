// DOM helpers. Page text and file names enter the document only as text nodes, never as markup.

const ARTICLE_COLORS = ["#0072b2", "#c75400", "#008a63", "#a8478a", "#6a4fc4", "#8c7200", "#0a8fa8", "#b8324a"];
const NON_ARTICLE_COLOR = "#77746c";

export const findElement = (selector) => document.querySelector(selector);
export const findElements = (selector) => [...document.querySelectorAll(selector)];

/** Returns a new element. Falsy `children` are skipped. */
export function createElement(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children.filter(Boolean));
  return element;
}

export function getPartColor(part) {
  return part.role === "article" ? ARTICLE_COLORS[part.itemIndex % ARTICLE_COLORS.length] : NON_ARTICLE_COLOR;
}

export function formatCount(count, noun) {
  return `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
}

/** Shows `message` above the viewer, with one button. An empty `message` hides the notice. */
export function showNotice(message, { isError = false, buttonLabel = "Close", onClick = hideNotice } = {}) {
  Object.assign(findElement("#notice"), { hidden: !message, className: isError ? "error" : "" });
  findElement("#notice span").textContent = message;
  Object.assign(findElement("#notice button"), { textContent: buttonLabel, onclick: onClick });
}

export function hideNotice() {
  showNotice("");
}
