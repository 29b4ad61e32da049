import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";

import { assign, draw } from "./assign.js";

const vectors = JSON.parse(readFileSync("assignment-vectors.json", "utf8"));

test("draws match the vectors", () => {
  for (const { parts, draw: expected } of vectors.draws) assert.equal(draw(...parts), expected);
});

test("arms and their attributes match the vectors", () => {
  for (const { session, component, weights, options, arm, attributes } of vectors.assignments) {
    assert.deepEqual(assign(session, component, weights, options), { arm, attributes });
  }
});
