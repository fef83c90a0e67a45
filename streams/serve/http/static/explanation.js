// The blocks of streams/reports/document.py.

/** A sparkline made for a terminal, which in full ink would outshout the text. */
const BARS = /[▁-█]/;

const BLOCKS = {
  line: ({ text, tone }) => html("p", { class: BARS.test(text) ? "quiet" : tone }, text),

  formula: ({ name, working, result }) =>
    html("pre", {}, `${name} = ${working} = `, html("b", {}, result)),

  finding: ({ title, tone, reasons, next_step, command }) => [
    html("p", { class: tone }, html("b", {}, title)),
    html("ul", {}, reasons.map((reason) => html("li", {}, reason))),
    html("p", {}, next_step),
    command && html("pre", {}, command),
  ],

  table: ({ headings, rows }) =>
    table(
      headings.map(({ text, align }) => (align === "right" ? `>${text}` : text)),
      rows.map((row) => row.map(({ text, tone }) => html("span", { class: tone }, text))),
    ),

  section: ({ title, blocks }) =>
    html("details", {}, html("summary", {}, title), drawBlocks(blocks)),
};

const drawBlocks = (blocks) => blocks.map((block) => BLOCKS[block.type]?.(block));
