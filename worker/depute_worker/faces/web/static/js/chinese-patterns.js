// The server's commonest sentences, in Simplified Chinese.

export const CHINESE_PATTERNS = [
  [/^The server does not answer\.$/, "服务器没有响应。"],
  [/^This link has been used.*/, "此链接已使用或已过期。运行 depute token --link 可获得新链接。"],
  [/^There is no job (\S+)\. .*/, "找不到任务 $1。"],
  [/^(\S+) has been silent for (.*?)\. Its last action: (.*)\.$/s, "$1 已静默 $2。最后的动作：$3"],
  [/^(\S+) has been silent for (.*?)\. .*/s, "$1 已静默 $2。"],
  [/^(\S+): .*\. Trying (\S+)\.$/, "从 $1 转到 $2"],
  [/^(\S+) asks: (.*)/s, "$1 询问：$2"],
  [/^Steered: /, "调整方向："],
  [/^Next turn: /, "下一轮："],
  [/^Approve: /, "批准："],
  [/^Deny: /, "拒绝："],
  [/^Answer: /, "回答："],
];
