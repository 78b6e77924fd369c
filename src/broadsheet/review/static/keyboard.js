// Convert keyboard events to key combinations such as "Ctrl+Shift+Z", and format those for display.

const ARROW_SYMBOLS = { Up: "↑", Down: "↓", Left: "←", Right: "→" };
const NON_ASCII_CHARACTER = /^[^ -~]$/;

export const formatKeyCombination = (keys) => keys.replace(/Arrow(\w+)/, (_, direction) => ARROW_SYMBOLS[direction]);

function getKeyName(event) {
  // On an Armenian or Hebrew keyboard, a letter is identified by its physical position.
  if (NON_ASCII_CHARACTER.test(event.key) && event.code.startsWith("Key")) return event.code.slice("Key".length);
  return event.key.length === 1 ? event.key.toUpperCase() : event.key;
}

export function getKeyCombination(event) {
  const keyName = getKeyName(event);
  const hasControl = event.ctrlKey || event.metaKey;
  const modifiers = [];
  if (hasControl) modifiers.push("Ctrl");
  if (event.altKey) modifiers.push("Alt");
  // A plain character such as "?" already reflects the Shift key.
  if (event.shiftKey && (keyName.length > 1 || hasControl)) modifiers.push("Shift");
  return [...modifiers, keyName].join("+");
}
