version: "2"

run:
  timeout: 30m

formatters:
  enable: [gofmt]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

linters:
  default: standard
  enable:
    - bidichk
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errorlint
    - gocheckcompilerdirectives
    - gocognit
    - gocritic
    - gomoddirectives
    - nilnesserr
    - nolintlint
    - reassign
    - revive
    - rowserrcheck
    - unconvert
    - usestdlibvars
    - wastedassign

  exclusions:
    presets: [std-error-handling, common-false-positives]

  settings:
    gocognit:
      min-complexity: 30
    gocritic:
      disabled-checks: [appendAssign, ifElseChain]
    nolintlint:
      require-explanation: true
      require-specific: true
    revive:
      rules:
        - name: context-keys-type
        - name: dot-imports
        - name: error-naming
        - name: error-return
        - name: errorf
        - name: indent-error-flow
        - name: package-comments
        - name: range
        - name: receiver-naming
        - name: superfluous-else
        - name: unreachable-code

    # Imports go downward only. Each rule lists all of braid that its folders may
    # import; their tests may import anything.
    depguard:
      rules:
        bottom:
          list-mode: lax
          files: ["**/messages/**", "**/internal/dsn/**", "**/internal/fault/**", "**/internal/status/**", "**/internal/wait/**", "**/internal/disk/**", "**/internal/logging/**", "!$test"]
          deny: &upward
            - pkg: github.com/braidcdc/braid
              desc: imports go downward only; see docs/architecture.md
          allow:
            - github.com/braidcdc/braid/messages
            - github.com/braidcdc/braid/internal/disk
            - github.com/braidcdc/braid/internal/dsn
            - github.com/braidcdc/braid/internal/fault
            - github.com/braidcdc/braid/internal/status
            - github.com/braidcdc/braid/internal/wait
        recovery:
          list-mode: lax
          files: ["${base-path}/recovery/**", "!$test"]
          deny: *upward
          allow:
            - github.com/braidcdc/braid/messages
            - github.com/braidcdc/braid/internal/disk
            - github.com/braidcdc/braid/internal/dsn
            - github.com/braidcdc/braid/internal/fault
            - github.com/braidcdc/braid/internal/status
            - github.com/braidcdc/braid/internal/wait
            - github.com/braidcdc/braid/recovery
        schema:
          list-mode: lax
          files: ["**/internal/schema/**", "!$test"]
          deny: *upward
          allow:
            - github.com/braidcdc/braid/messages
            - github.com/braidcdc/braid/internal/disk
            - github.com/braidcdc/braid/internal/dsn
            - github.com/braidcdc/braid/internal/fault
            - github.com/braidcdc/braid/internal/status
            - github.com/braidcdc/braid/internal/wait
            - github.com/braidcdc/braid/internal/schema
            - github.com/braidcdc/braid/internal/row/charset # a leaf: DDL comes in the client's character set
        row:
          list-mode: lax
          files: ["**/internal/row/**", "!**/rowtest/**", "!$test"]
          deny: *upward
          allow:
            - github.com/braidcdc/braid/messages
            - github.com/braidcdc/braid/internal/disk
            - github.com/braidcdc/braid/internal/dsn
            - github.com/braidcdc/braid/internal/fault
            - github.com/braidcdc/braid/internal/status
            - github.com/braidcdc/braid/internal/wait
            - github.com/braidcdc/braid/internal/schema
            - github.com/braidcdc/braid/internal/row
        stream:
          list-mode: lax
          files: ["**/internal/binlog/**", "**/internal/format/**", "**/internal/flow/**", "!$test"]
          deny: *upward
          allow:
            - github.com/braidcdc/braid/messages
            - github.com/braidcdc/braid/internal/disk
            - github.com/braidcdc/braid/internal/dsn
            - github.com/braidcdc/braid/internal/fault
            - github.com/braidcdc/braid/internal/status
            - github.com/braidcdc/braid/internal/wait
            - github.com/braidcdc/braid/internal/schema
            - github.com/braidcdc/braid/internal/row
            - github.com/braidcdc/braid/internal/binlog
            - github.com/braidcdc/braid/internal/format
            - github.com/braidcdc/braid/internal/flow
        copy-and-sinks:
          list-mode: lax
          files: ["**/internal/snapshot/**", "**/internal/sink/**", "!$test"]
          deny: *upward
          allow:
            - github.com/braidcdc/braid/messages
            - github.com/braidcdc/braid/internal/disk
            - github.com/braidcdc/braid/internal/dsn
            - github.com/braidcdc/braid/internal/fault
            - github.com/braidcdc/braid/internal/status
            - github.com/braidcdc/braid/internal/wait
            - github.com/braidcdc/braid/internal/schema
            - github.com/braidcdc/braid/internal/row
            - github.com/braidcdc/braid/internal/binlog
            - github.com/braidcdc/braid/internal/format
            - github.com/braidcdc/braid/internal/flow
            - github.com/braidcdc/braid/internal/snapshot
            - github.com/braidcdc/braid/internal/sink
        admin-and-verify:
          list-mode: lax
          files: ["**/internal/admin/**", "**/internal/verify/**", "!$test"]
          deny: *upward
          allow:
            - github.com/braidcdc/braid/messages
            - github.com/braidcdc/braid/internal/disk
            - github.com/braidcdc/braid/internal/dsn
            - github.com/braidcdc/braid/internal/fault
            - github.com/braidcdc/braid/internal/status
            - github.com/braidcdc/braid/internal/wait
            - github.com/braidcdc/braid/internal/schema
            - github.com/braidcdc/braid/internal/row
            - github.com/braidcdc/braid/internal/binlog
            - github.com/braidcdc/braid/internal/format
            - github.com/braidcdc/braid/internal/flow
            - github.com/braidcdc/braid/internal/snapshot
            - github.com/braidcdc/braid/internal/sink
            - github.com/braidcdc/braid/internal/admin
            - github.com/braidcdc/braid/internal/verify
        above-the-parts:
          list-mode: lax
          files: ["**/internal/config/**", "**/internal/marker/**", "**/internal/feed/**", "**/internal/emit/**", "**/internal/ledger/**", "**/internal/check/**", "!$test"]
          deny: *upward
          allow:
            - github.com/braidcdc/braid/messages
            - github.com/braidcdc/braid/internal
        actors:
          list-mode: lax
          files: ["${base-path}/actors/**", "!$test"]
          deny: *upward
          allow:
            - github.com/braidcdc/braid/messages
            - github.com/braidcdc/braid/internal
            - github.com/braidcdc/braid/recovery
            - github.com/braidcdc/braid/actors
        product:
          list-mode: lax
          files: ["${base-path}/cmd/**", "${base-path}/cluster/**", "${base-path}/actors/**", "**/internal/config/**", "**/internal/marker/**", "**/internal/feed/**", "**/internal/emit/**", "**/internal/ledger/**", "**/internal/check/**", "!$test"]
          deny:
            - pkg: github.com/braidcdc/braid/internal/testserver
              desc: only tests and development tools start servers
            - pkg: github.com/braidcdc/braid/internal/e2e
              desc: only tests and development tools use the test harness
