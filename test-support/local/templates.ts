/**
 * ChatML with Hermes tool calls, in Jinja for llama.cpp and in Go's syntax for Ollama. The tiny model sees only the
 * last token, so both end the prompt with a cue. It is the first of these that holds:
 *
 * - `lost`: the prompt has no user message, other than the engine's notices in brackets.
 * - `count`: the first user message starts with "Count".
 * - `call`: tools are offered, and there is no result yet, or the latest starts with "More".
 * - `answer`: otherwise.
 */
export const cues = ["lost", "count", "call", "answer"] as const
export type Cue = (typeof cues)[number]

export const cueToken = (cue: Cue): string => `<cue:${cue}>`

const onlyIf = (wanted: boolean, text: string) => (wanted ? text : "")

export const jinjaTemplate = (tools: boolean): string =>
  [
    "{% set seen = namespace(task=none, more=true) %}",
    onlyIf(
      tools,
      "{% if tools %}<|im_start|>system\n<tools>{% for tool in tools %}{{ tool | tojson }}{% endfor %}</tools><|im_end|>{{ '\\n' }}{% endif %}"
    ),
    "{% for message in messages %}",
    "{% set content = message.content or '' %}",
    "{% if message.role == 'user' and seen.task is none and not content.startswith('[') %}{% set seen.task = content %}{% endif %}",
    "{% if message.role == 'tool' %}{% set seen.more = content.startswith('More') %}{% endif %}",
    "<|im_start|>{{ message.role + '\\n' + content }}",
    onlyIf(
      tools,
      `{% for call in message.tool_calls or [] %}<tool_call>\n{"name": "{{ call.function.name }}", "arguments": {{ call.function.arguments | tojson }}}\n</tool_call>{% endfor %}`
    ),
    "<|im_end|>{{ '\\n' }}{% endfor %}",
    "{% if add_generation_prompt %}<|im_start|>assistant{{ '\\n' }}",
    "{% if seen.task is none %}<cue:lost>{% elif seen.task.startswith('Count') %}<cue:count>",
    onlyIf(tools, "{% elif tools and seen.more %}<cue:call>"),
    "{% else %}<cue:answer>{% endif %}{% endif %}"
  ].join("")

export const goTemplate = (tools: boolean): string =>
  [
    `{{ $task := "" }}{{ $more := true }}`,
    onlyIf(
      tools,
      "{{ if .Tools }}<|im_start|>system\n<tools>{{ range .Tools }}{{ json . }}{{ end }}</tools><|im_end|>\n{{ end }}"
    ),
    "{{ range .Messages }}",
    `{{ if and (eq .Role "user") (not $task) (ne (printf "%.1s" .Content) "[") }}{{ $task = printf "%.5s" .Content }}{{ end }}`,
    `{{ if eq .Role "tool" }}{{ $more = eq (printf "%.4s" .Content) "More" }}{{ end }}`,
    "<|im_start|>{{ .Role }}\n{{ .Content }}",
    onlyIf(
      tools,
      `{{ if .ToolCalls }}{{ range .ToolCalls }}<tool_call>\n{"name": "{{ .Function.Name }}", "arguments": {{ .Function.Arguments }}}\n</tool_call>{{ end }}{{ end }}`
    ),
    "<|im_end|>\n{{ end }}<|im_start|>assistant\n",
    `{{ if not $task }}<cue:lost>{{ else if eq $task "Count" }}<cue:count>`,
    onlyIf(tools, "{{ else if and .Tools $more }}<cue:call>"),
    "{{ else }}<cue:answer>{{ end }}"
  ].join("")
