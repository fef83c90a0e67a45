// Building and updating elements. A string only ever becomes a text node or an attribute's value.

const byId = (id) => document.getElementById(id);

/** Children may be nested arrays. Null and false are left out, for `condition && child`. */
const present = (children) =>
  children.flat(Infinity).filter((child) => child != null && child !== false);

const RIGHT_TO_LEFT = "[\\u0590-\\u061b\\u061d-\\u08ff\\ufb1d-\\ufdff\\ufe70-\\ufefc\\u{10800}-\\u{10fff}\\u{1e800}-\\u{1efff}]";
const DIRECTION_MARK = /[\u061c\u200e\u200f\u202a-\u202e\u2066-\u2069]/;
const DIRECTED = new RegExp(
  `(${DIRECTION_MARK.source}|${RIGHT_TO_LEFT}(?:[-_. \\u200c]*${RIGHT_TO_LEFT})*)`,
  "u",
);

/** The worker's sentences hold names. A right-to-left one must not reorder what is around it. */
function isolated(text) {
  return text.split(DIRECTED).map((part, index) => {
    if (index % 2 === 0) return part || null;
    return fill(document.createElement("bdi"), { hidden: DIRECTION_MARK.test(part) ? "" : null }, [part]);
  });
}

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (value != null) element.setAttribute(name, value);
  }
  element.append(...present(children));
  return element;
}

function html(tag, attributes = {}, ...children) {
  const safe = (child) => (typeof child === "string" && tag !== "option" ? isolated(child) : child);
  return fill(document.createElement(tag), attributes, present(children).map(safe));
}

const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

/** Give `parent` these children by changing only what differs, so that a refresh leaves focus,
 * scroll and selected text alone. Focus follows a link whose row has moved. */
function show(parent, ...children) {
  const focused = parent.contains(document.activeElement) ? document.activeElement : null;
  const href = focused?.href;
  patchChildren(parent, html("div", {}, children));
  if (href && document.activeElement.href !== href) {
    const links = [...parent.querySelectorAll("a")];
    links.find((link) => link.href === href)?.focus({ preventScroll: true });
  }
}

function patchChildren(parent, model) {
  const wanted = [...model.childNodes];
  while (parent.childNodes.length > wanted.length) parent.lastChild.remove();
  wanted.forEach((node, index) => {
    const old = parent.childNodes[index];
    if (!old) parent.append(node);
    else if (old.nodeName !== node.nodeName) old.replaceWith(node);
    else if (!old.isEqualNode(node)) patchNode(old, node);
  });
}

function patchNode(old, model) {
  if (old instanceof Text) {
    old.data = model.data;
    return;
  }
  for (const name of old.getAttributeNames()) {
    // Whether a <details> is open is the reader's choice.
    if (!model.hasAttribute(name) && name !== "open") old.removeAttribute(name);
  }
  for (const { name, value } of model.attributes) old.setAttribute(name, value);
  patchChildren(old, model);
}
