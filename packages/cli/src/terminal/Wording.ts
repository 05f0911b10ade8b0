/** The libraries' errors name the fields and calls that mend them. These are the command's flags for the same. */
const phrases: ReadonlyArray<readonly [string | RegExp, string]> = [
  ["name it in retryTaskIds, taskOutputs or taskFailures", "reconcile it with --retry, --output or --fail"],
  [
    "name it in retryToolCallIds or give its result in toolResults",
    "reconcile it with --call and --retry, --output or --fail"
  ],
  [
    "Name each in retryToolCallIds, or give its result in toolResults",
    "Reconcile each with --call and --retry, --output or --fail"
  ],
  ["name the task in restartTaskIds, taskOutputs or taskFailures", "reconcile it with --restart, --output or --fail"],
  [/name it in attempts: \{ .*?: (\d+) \}/g, "add --attempt $1"],
  ["such as budget: { modelCalls: 5000 }", `such as --budget '{"modelCalls":5000}'`],
  ["Read them in parts, with getPage or getTask", 'Read one task with "show --task", or all with "events --bodies"'],
  ['Resume it, pass ifExists: "resume", or choose another id', "Choose another --run-id"],
  ["Check the scope, the id and the store", "Check the id, --scope and --store"],
  ["atSequence is", "--at is"],
  ["Fork it later", "Check the id, or give a later --at"],
  ["Fork it with an edit instead", "Use fork with --task and --prompt, --input or --output instead"],
  ["(maxTotalTurns)", "(--max-total-turns)"],
  ["The run's options: budget", "--budget"],
  ["The options of resume: raiseBudget", "--raise-budget"],
  ["The options of fork: edits.", "The edit of "],
  [/^The [\w' ]+: runId/, "The run's id"],
  [/^The [\w' ]+: (scope|by)\b/, "--$1"],
  ["Send the root a message, spawn an agent, or cancel the run", "Send it a message, or cancel the run"],
  [", or pass apiKey", ""],
  ["Pass baseURL, or set", "Set"],
  ["give the final baseURL", "set the final address"],
  [
    "Give it one in dollars per million tokens, as in Models.layer",
    'Limit tokens instead, or have a module export a "model" with a price in dollars per million tokens: Models.layer'
  ],
  ["run PgStore.migrate with this role as grantTo", 'run "migrate" with this role as --grant-to'],
  ["PgStore.migrate, or effect-swarm migrate", '"migrate"'],
  ["Run PgStore.migrate first", 'Run "migrate" first'],
  ["give the layer `durable: false`, or add ?durable=false to the URL", "give --store 'URL?durable=false'"],
  ["The runner's option host", "--host"],
  ["The runner's option groups must be a list of names", "--group must be a name"]
]

export const inFlags = (message: string): string =>
  phrases.reduce((text, [api, flags]) => text.replace(api, flags), message)
