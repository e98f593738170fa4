import test from "node:test";
import { conform, conformAsRealCard, OTHER_CASES } from "../conformance.mjs";

test("the other cases pass on browser/gpu", (t) => conform(t, "browser/gpu", OTHER_CASES));
test("the other cases pass on browser/gpu with the kernels for real cards", (t) => conformAsRealCard(t, OTHER_CASES));
test("the other cases pass on browser/burn", (t) => conform(t, "browser/burn", OTHER_CASES));
