// Checks dashboards against the schema types of Grafana's Foundation SDK. Each part becomes a TypeScript literal, so
// the compiler finds unknown fields, wrong types and values outside an enum. A field that is left out gets Grafana's
// default, and is no fault.
//
//   node tests/grafana/check-schema.js FILE...

import { spawnSync } from "node:child_process";
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";

/** Below node_modules, so that the SDK is found from there. */
const SCRATCH = "node_modules/.cache/dashboards";
const MODULES = ["dashboard", "prometheus", "bargauge", "stat", "table", "timeseries"];
const PRELUDE = `
${MODULES.map((name) => `import type * as ${name} from "@grafana/grafana-foundation-sdk/${name}";`).join("\n")}
type Json<T> = T extends string ? \`\${T}\` : T extends (infer E)[] ? Json<E>[] : T extends object ? { [K in keyof T]?: Json<T[K]> } : T;
`;

/**
 * @param {unknown} value
 * @param {string} type
 */
function claim(value, type) {
  return `(${JSON.stringify(value ?? {})}) satisfies Json<${type}>;`;
}

/**
 * The SDK leaves a panel's queries, options and custom fields open, and has their types in each plugin's module.
 * @param {Record<string, any>} panel
 */
function panelClaims({ targets = [], ...panel }) {
  if (panel.type === "row") return [claim(panel, "dashboard.RowPanel")];
  const custom = panel.fieldConfig?.defaults?.custom;
  return [
    claim(panel, "dashboard.Panel"),
    claim(targets, "prometheus.Dataquery[]"),
    claim(panel.options, `${panel.type}.Options`),
    ...(custom ? [claim(custom, `${panel.type}.FieldConfig`)] : []),
  ];
}

/**
 * Returns the compiler's complaints, each with the claim that it is about.
 * @param {Record<string, any>} dashboard
 */
function faults({ panels, ...rest }) {
  const lines = [...PRELUDE.split("\n"), claim(rest, "dashboard.Dashboard"), ...panels.flatMap(panelClaims)];
  const compilerOptions = { noEmit: true, strict: true, module: "nodenext", skipLibCheck: true, types: [] };
  mkdirSync(SCRATCH, { recursive: true });
  writeFileSync(`${SCRATCH}/claims.mts`, lines.join("\n"));
  writeFileSync(`${SCRATCH}/tsconfig.json`, JSON.stringify({ compilerOptions, files: ["claims.mts"] }));
  const run = spawnSync("node_modules/.bin/tsc", ["--project", SCRATCH, "--pretty", "false"], { encoding: "utf8" });
  if (run.status === 0) return "";
  const explained = run.stdout?.replace(/^\S*claims\.mts\((\d+),\d+\): /gm, (_, line) => `${lines[line - 1].slice(0, 120)}\n  `);
  return explained || `tsc failed: ${run.error ?? run.stderr}`;
}

// A check that passed everything would look the same as sound dashboards.
const planted = faults({ panels: [{ type: "stat", titel: "", gridPos: { x: 0 }, options: { colorMode: "loud" } }] });
if (!planted.includes(`"titel"' does not exist`) || !planted.includes(`"loud"' is not assignable`)) {
  throw new Error(`the check misses planted faults:\n${planted}`);
}
for (const file of process.argv.slice(2)) {
  const found = faults(JSON.parse(readFileSync(file, "utf8")));
  if (found) {
    console.error(`${file}:\n${found}`);
    process.exitCode = 1;
  }
}
