// JSON whose integers keep their digits. A JavaScript number rounds those above 2^53.

const LONG_INTEGER = /[[,:]\s*-?\d{16,}\s*[,\]}]/;

/** In arithmetic it is the nearest number, and as text it has every digit. */
export class ExactInteger extends Number {
  #exact;

  constructor(digits) {
    super(digits);
    this.#exact = BigInt(digits);
  }

  toString(radix) {
    return this.#exact.toString(radix);
  }

  toLocaleString(...options) {
    return this.#exact.toLocaleString(...options);
  }

  toJSON() {
    return JSON.rawJSON(this.toString());
  }
}

function keepDigits(key, value, context) {
  const isLarge = Number.isInteger(value) && !Number.isSafeInteger(value);
  return isLarge && /^-?\d+$/.test(context?.source) ? new ExactInteger(context.source) : value;
}

// A reviver makes parsing several times slower, and few answers need one.
export const parseJson = (text) => JSON.parse(text, LONG_INTEGER.test(text) ? keepDigits : null);
