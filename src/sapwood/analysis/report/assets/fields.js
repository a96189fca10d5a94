// The form's fields, and how typed text becomes the number that the model compares.

function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

// Each reader gives undefined for text that it cannot read.
function readNumber(text) {
  const plain = text.replace("−", "-");
  if (/^[+-]?inf(inity)?$/i.test(plain)) return plain[0] === "-" ? -Infinity : Infinity;
  return /^[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?$/i.test(plain) ? Number(plain) : undefined;
}

function clockMicroseconds(text) {
  const [found, hours, minutes, seconds = 0, fraction = ""] =
    /^([01]?\d|2[0-3]):([0-5]\d)(?::([0-5]\d)(?:\.(\d{1,6}))?)?$/.exec(text) ?? [];
  return found && (hours * 3600 + minutes * 60 + Number(seconds)) * 1e6 + Number(fraction.padEnd(6, "0"));
}

function readTime(text) {
  const microseconds = clockMicroseconds(text);
  return microseconds && microseconds / 1e6;
}

function readDate(text) {
  const [, day, clock = "0:00"] = /^(\d{4}-\d\d-\d\d)(?:[ T](.+))?$/.exec(text) ?? [];
  const midnight = new Date(`${day}T00:00Z`), microseconds = clockMicroseconds(clock);
  // Date would turn 30 February into a day of March.
  if (isNaN(midnight) || !midnight.toISOString().startsWith(day) || microseconds === undefined) return undefined;
  return Number(BigInt(midnight.getTime()) * 1000n + BigInt(microseconds));
}

function readDuration(text) {
  const [found, sign, days = 0, hours = 0, minutes = 0, seconds = 0] =
    /^(-?)(?=\d)(?:(\d+)d)? *(?:(\d+)h)? *(?:(\d+)min)? *(?:(\d+(?:\.\d+)?)s)?$/.exec(text) ?? [];
  if (!found) return undefined;
  // Joined as text, the sum is rounded only once.
  const [whole, fraction = 0] = String(seconds).split(".");
  return Number(`${sign}${days * 86400 + hours * 3600 + minutes * 60 + Number(whole)}.${fraction}`);
}

const FORMATS = {
  number: { read: readNumber, hint: "number", example: "a number, such as 1200.5" },
  date: { read: readDate, hint: "YYYY-MM-DD", example: "a date, such as 2024-05-31 or 2024-05-31 14:30" },
  utc: { read: readDate, hint: "YYYY-MM-DD hh:mm, UTC", example: "a moment in UTC, such as 2024-05-31 14:30" },
  time: { read: readTime, hint: "hh:mm", example: "a time of day, such as 14:30" },
  duration: { read: readDuration, hint: "1d 2h 30min 5s", example: "a duration, such as 2h 30min" },
};

function makeField(field) {
  const id = `column-${field.column}`;
  field.input = field.choices
    ? element("select", { id }, new Option("blank or new", ""))
    : element("input", { id, type: "text", placeholder: FORMATS[field.format].hint, spellcheck: false });
  for (const [code, name] of field.choices ?? []) field.input.append(new Option(name, code));
  return element("div", {}, element("label", { htmlFor: id }, field.name), field.input);
}

// Each column's number, NaN where it is blank, and a complaint for each field that cannot be read.
function readCase(fields) {
  const values = new Map(), problems = [];
  for (const { column, name, format = "number", input } of fields) {
    const text = input.value.trim(), value = text ? FORMATS[format].read(text) : NaN;
    input.setAttribute("aria-invalid", value === undefined);
    if (value === undefined) problems.push(`${name} must be ${FORMATS[format].example}, or blank.`);
    values.set(column, value);
  }
  return { values, problems };
}
