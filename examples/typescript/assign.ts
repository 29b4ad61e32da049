// netlift.assign() in TypeScript. docs/other-languages.md specifies the draw.

import { blake2b } from "@noble/hashes/blake2.js";
import type { Attributes } from "@opentelemetry/api";

export interface Session {
  id: string;
  user?: string;
}

export interface Options {
  share?: number;
  otherwise?: string;
  unit?: "session" | "user";
  experiment?: string;
  salt?: string;
}

const utf8 = new TextEncoder();
const personalization = utf8.encode("netlift".padEnd(16, "\0"));

/** A number strictly between 0 and 1. */
export function draw(...parts: string[]): number {
  // Spreading counts code points. `length` would count an emoji twice.
  const text = parts.map((part) => `${[...part].length}:${part}`).join("");
  const digest = blake2b(utf8.encode(text), { dkLen: 8, personalization });
  return (Number(Buffer.from(digest).readBigUInt64BE() >> 12n) + 0.5) / 2 ** 52;
}

/** A salt may be a secret, so only its hash is logged. */
function nameOfSalt(salt: string): string {
  return `salt-${Buffer.from(blake2b(utf8.encode(salt), { dkLen: 4 })).toString("hex")}`;
}

/** The session's arm, and the attributes that log it on each turn. */
export function assign(
  session: Session,
  component: string,
  weights: Record<string, number>,
  { share = 1, otherwise, unit = "session", experiment = "", salt = "" }: Options = {},
): { arm: string; attributes: Attributes } {
  if (share < 1 && otherwise === undefined) throw new Error("a share below 1 needs `otherwise`");
  const byUser = unit === "user" && session.user !== undefined;
  const salted = [experiment, salt].filter(Boolean).join("/");
  const subject = [salted, component, byUser ? `user:${session.user}` : `session:${session.id}`];
  if (otherwise !== undefined && draw("share", ...subject) >= share) {
    return { arm: otherwise, attributes: { [`netlift.arm.${component}`]: otherwise } };
  }
  const arms = Object.keys(weights);
  const total = Object.values(weights).reduce((sum, weight) => sum + weight);
  const probabilities = arms.map((name) => weights[name] / total);
  const times = arms.map((name, at) => -Math.log(draw("arm", ...subject, name)) / probabilities[at]);
  const arm = arms[times.indexOf(Math.min(...times))];
  const test = [experiment, salt && nameOfSalt(salt)].filter(Boolean).join("/");
  const attributes = {
    [`netlift.arm.${component}`]: arm,
    [`netlift.arms.${component}`]: arms,
    [`netlift.probabilities.${component}`]: probabilities,
    ...(byUser && { [`netlift.unit.${component}`]: "user" }),
    ...(test && { [`netlift.experiment.${component}`]: test }),
  };
  return { arm, attributes };
}
