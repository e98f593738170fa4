import js from "@eslint/js";
import globals from "globals";

export default [
  { ignores: ["target/"] },
  js.configs.recommended,
  { files: ["web/js/*.js"], languageOptions: { globals: globals.browser } },
  { files: ["web/js/*worker.js"], languageOptions: { globals: globals.worker } },
  // Tests and scripts hand functions to the page and its workers.
  { files: ["tests/**/*.mjs", "scripts/*.mjs"], languageOptions: { globals: { ...globals.node, ...globals.browser } } },
];
