# What Kingfisher's own rules miss in transcripts.
rules:
  - id: tailer.anthropic-token
    name: Any Anthropic key, such as the OAuth tokens that Claude Code itself uses
    pattern: '\b(sk-ant-[a-z]{3,8}[0-9]{2}-[A-Za-z0-9_-]{32,})'
    min_entropy: 4.0
    confidence: medium

  - id: tailer.openai-key
    name: An OpenAI key of a project, a service account or an administrator
    pattern: '\b(sk-(?:proj|svcacct|admin)-[A-Za-z0-9_-]{40,})'
    min_entropy: 4.0
    confidence: medium

  - id: tailer.aws-key-id
    name: An AWS key id, even with no secret beside it
    pattern: '\b((?:AKIA|ASIA)[A-Z0-9]{16})\b'
    min_entropy: 3.0
    confidence: medium
    pattern_requirements:
      ignore_if_contains: [EXAMPLE]

  - id: tailer.named-secret
    name: A random-looking value that is called a key, a token, a secret or a password
    pattern: '(?i)(?:api[_-]?key|access[_-]?key|secret[_-]?key|_key|token|secret|password|passwd)["'']?[ \t]{0,3}[:=][ \t]{0,3}["'']?([A-Za-z0-9_+/-]{16,200}={0,2})(?:[^A-Za-z0-9_+/.(=-]|$)'
    min_entropy: 3.5
    confidence: medium
    pattern_requirements:
      min_digits: 2
      ignore_if_contains: [EXAMPLE, your, "12345"]

  - id: tailer.env-password
    name: A password in an environment variable or a setting, which may be short and have punctuation
    pattern: '\b[A-Z0-9_]*(?:PASS|PASSWD|PASSWORD|PW|SECRET|SECRET_KEY) ?= ?["'']?([A-Za-z0-9][!#-&(-+./0-9@-Z^_a-z~=-]{6,198}[A-Za-z0-9!#$@])(?:["''\s]|$)'
    min_entropy: 3.0
    confidence: medium
    pattern_requirements:
      min_digits: 1
      ignore_if_contains: [EXAMPLE, your, "123", environ, getenv]

  - id: tailer.bearer-token
    name: The token of an Authorization header
    pattern: '\bBearer ([A-Za-z0-9_+/.-]{19,999}[A-Za-z0-9_+/-]={0,2})(?:[^A-Za-z0-9_+/.=-]|$)'
    min_entropy: 3.5
    confidence: medium
    pattern_requirements:
      min_digits: 2
      ignore_if_contains: [EXAMPLE, your, "12345"]
