version: "2"

run:
  build-tags: [peers, metal, bench, recordings]
  allow-parallel-runners: true

formatters:
  enable: [gofmt]

linters:
  default: standard
  enable: [bodyclose, copyloopvar, depguard, errorlint, misspell, nilerr, nolintlint, revive, unconvert, unparam, usestdlibvars]
  exclusions:
    presets: [std-error-handling]
  settings:
    misspell:
      ignore-rules: [cancelled, cancelling]
    nolintlint: {require-explanation: true, require-specific: true}
    # These rules keep the layers of docs/architecture.md.
    depguard:
      rules:
        leaves:
          files: ["**/inventory/*.go", "**/ops/fleet/*.go", "!$test"]
          list-mode: lax
          allow: [github.com/rackhand/rackhand/inventory/internal, github.com/rackhand/rackhand/internal/lazy$]
          deny:
            - {pkg: github.com/rackhand/rackhand, desc: inventory and fleet know of nothing}
        importer:
          files: ["**/inventory/importer/*.go", "!$test"]
          list-mode: lax
          allow: [github.com/rackhand/rackhand/inventory, github.com/rackhand/rackhand/internal/lazy$]
          deny:
            - {pkg: github.com/rackhand/rackhand, desc: the importer knows only of inventory}
        plan:
          files: ["**/ops/plan/*.go", "!$test"]
          list-mode: strict
          allow: [cmp$, encoding/json$, errors$, fmt$, maps$, slices$, strconv$, strings$, time$,
            github.com/rackhand/rackhand/inventory$, github.com/rackhand/rackhand/ops/fleet$,
            github.com/rackhand/rackhand/ops/internal/driver/cluster$,
            github.com/rackhand/rackhand/ops/internal/driver/disk/hints$]
        store:
          files: ["**/ops/internal/store/**", "!$test"]
          list-mode: lax
          allow: [github.com/rackhand/rackhand/ops/fleet$, github.com/rackhand/rackhand/ops/internal/store,
            github.com/rackhand/rackhand/ops/internal/process$]
          deny:
            - {pkg: github.com/rackhand/rackhand, desc: the store knows only of fleet and process}
        drivers:
          files: ["**/ops/internal/driver/**", "!$test"]
          deny:
            - {pkg: github.com/rackhand/rackhand/ops$, desc: drivers hold no policy}
            - {pkg: github.com/rackhand/rackhand/ops/plan, desc: drivers hold no policy}
            - {pkg: github.com/rackhand/rackhand/ops/internal/store, desc: drivers hold no policy}
            - {pkg: github.com/rackhand/rackhand/ops/internal/observe, desc: drivers hold no policy}
            - {pkg: github.com/rackhand/rackhand/ops/internal/execute, desc: drivers hold no policy}
        observe:
          files: ["**/ops/internal/observe/**", "!$test"]
          deny:
            - {pkg: github.com/rackhand/rackhand/ops/plan, desc: observing comes before planning}
        core:
          files: ["**/ops/internal/observe/**", "**/ops/internal/execute/**", "**/ops/internal/loop/**", "**/ops/internal/reconcile/**", "!$test"]
          deny:
            - {pkg: github.com/rackhand/rackhand/ops/internal/driver/bmc/, desc: only ops opens a driver}
            - {pkg: github.com/rackhand/rackhand/ops/internal/driver/cluster/, desc: only ops opens a driver}
            - {pkg: github.com/rackhand/rackhand/ops/internal/driver/pool/builtin, desc: only ops opens a driver}
        tui:
          files: ["**/tui/**", "!$test"]
          deny:
            - {pkg: net, desc: the console never talks to a node}
            - {pkg: golang.org/x/crypto/ssh, desc: the console never talks to a node}
        product:
          files: ["**/cmd/rackhand/**", "**/tui/**", "**/ops/**", "**/inventory/**", "!**/ops/internal/test/**", "!$test"]
          deny:
            - {pkg: github.com/rackhand/rackhand/ops/internal/test, desc: tests are not linked into rackhand}
            - {pkg: github.com/rackhand/rackhand/internal/test, desc: tests are not linked into rackhand}
            - {pkg: github.com/rackhand/rackhand/examples, desc: the lab is not linked into rackhand}

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
