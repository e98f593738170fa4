import test from "node:test";
import { CASES, conform, conformAsRealCard, FEW_CASES } from "./conformance.mjs";

test("the conformance cases pass on browser/cpu", (t) => conform(t, "browser/cpu", CASES));
test("a few cases pass on browser/gpu", (t) => conform(t, "browser/gpu", FEW_CASES));
test("a few cases pass on browser/gpu with the kernels for real cards", (t) => conformAsRealCard(t, FEW_CASES));
test("a few cases pass on browser/burn", (t) => conform(t, "browser/burn", FEW_CASES));
