// Small helpers. Users' text only ever goes into text nodes and attributes.

export const byId = (id) => document.getElementById(id);

export function make(tag, attributes = {}, ...children) {
  const [name, space] = tag.startsWith("svg:") ? [tag.slice(4), "2000/svg"] : [tag, "1999/xhtml"];
  const element = document.createElementNS(`http://www.w3.org/${space}`, name);
  for (const [attribute, value] of Object.entries(attributes)) {
    if (attribute.startsWith("on")) element.addEventListener(attribute.slice(2), value);
    else if (value != null && value !== false) element.setAttribute(attribute, value === true ? "" : value);
  }
  element.append(...children.flat().filter((child) => child != null && child !== false));
  return element;
}

export const button = (label, onclick, more = {}) => make("button", { type: "button", onclick, ...more }, label);

export function abridged(text, size = 90) {
  const line = [...text.slice(0, 4 * size).replace(/\s+/g, " ")];
  return line.length > size ? `${line.slice(0, size).join("")}…` : line.join("");
}
