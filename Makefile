ifndef VERSION
VERSION := $(shell .dist/version)
endif
PREFIX ?= /usr/local
LDFLAGS := -X main.version=$(VERSION)
# The race detector needs a C compiler. Without one, the tests run all the same.
RACE ?= $(shell command -v "$$(go env CC)" >/dev/null && [ "$$(go env CGO_ENABLED)" = 1 ] && echo -race)

.PHONY: build install uninstall dist test-package demo capture installer image test test-programs test-quick test-histories test-compat record-release test-peers test-recordings test-metal test-secure-boot test-debian test-kubernetes test-kills bench lint clean

build:
	CGO_ENABLED=0 go build -trimpath -ldflags '$(LDFLAGS)' -o bin/ $(if $(filter Linux,$(shell uname)),./cmd/...,./cmd/rackhand)
	ln -sf ../examples/installer/build.sh bin/rackhand-build-installer
	ln -sf ../examples/debian/build.sh bin/rackhand-build-image

# Root often has no Go on its PATH, so "make && sudo make install" takes what was built.
install: $(if $(and $(wildcard bin/rackhand),$(or $(SUDO_USER),$(shell command -v go >/dev/null || echo none))),,build)
	.dist/stage bin '$(DESTDIR)$(PREFIX)' '$(PREFIX)'

uninstall:
	cd '$(DESTDIR)$(PREFIX)' && rm -rf share/rackhand share/doc/rackhand share/bash-completion/completions/rackhand \
		share/zsh/site-functions/_rackhand share/fish/vendor_completions.d/rackhand.fish \
		$(foreach name,rackhand rackhand-lab rackhand-build-installer rackhand-build-image,bin/$(name) share/man/man1/$(name).1)

dist: build
	rm -rf dist
	.dist/pack '$(VERSION)' linux/amd64 dist tar deb
	.dist/pack '$(VERSION)' linux/arm64 dist tar deb
	.dist/pack '$(VERSION)' darwin/amd64 dist tar
	.dist/pack '$(VERSION)' darwin/arm64 dist tar
	cd dist && sha256sum rackhand_* >SHA256SUMS

demo: build
	bin/rackhand-lab -- rackhand

# The README's picture: the demo comes up and loses a rack, one node overheats, one hangs, and one is rebuilt.
capture: build
	bin/rackhand-lab -- go run ./tui/internal/capture 120x25 bin/rackhand 'await 12 new' 'type a' 'await [y/N]' 'type y' 'await 12 done' \
		'run bin/rackhand-lab fault w02 overheat && bin/rackhand-lab fault w04 ssh-dead' \
		'run for n in cp3 w07 w08 w09; do bin/rackhand-lab power $$n off; done' 'await 5 unhealthy' 'await 1 alert' \
		'type :provision w05\r' 'await to confirm' 'type w05\r' 'await w05 ◐' 'type /w04\r\x1b' 'await install packages' \
		'await i rescue' 'save docs/console.svg'

installer: bin/installer/initrd.img
image: bin/image/debian.img.zst

bin/installer/initrd.img: $(shell find examples/installer -type f)
	examples/installer/build.sh bin/installer

bin/image/debian.img.zst: $(shell find examples/debian -type f)
	examples/debian/build.sh bin/image

bin/image/debian-4kn.img.zst: $(shell find examples/debian -type f)
	SECTOR=4096 examples/debian/build.sh bin/image

GO_TEST := RACKHAND_TEST_BIN='$(CURDIR)/bin/test' go run ./internal/test/progress

# Several packages run the real program. Go links it again only if it has changed.
test-programs:
	CGO_ENABLED=0 go build -buildvcs=false -o bin/test/ ./cmd/rackhand
	$(if $(RACE),go build -buildvcs=false -race -o bin/test/race/ ./cmd/rackhand)

# The race detector makes these up to ten times slower. So they run without it, and a sample runs with it.
SIM := ./ops/internal/test/sim
COMPAT := ./ops/internal/test/compat
E2E := ./ops/internal/test/e2e
RACE_E2E ?= AKilledTask|AChangedTemplate|EachDriveIsErased|BMCPasswordTakes|ABIOSChangeRolls|InstallRescueAndTeardown|TwoProcesses
test: test-programs
	$(GO_TEST) $(RACE) -timeout 20m $$(go list ./... | grep -v -e '/test/sim$$' -e '/test/compat$$' -e '/test/e2e$$')
	CGO_ENABLED=0 $(GO_TEST) -timeout 20m -parallel 4 $(E2E)
	CGO_ENABLED=0 $(GO_TEST) $(SIM) $(COMPAT)
	$(if $(RACE),go test -race $(SIM) -histories 10)
	$(if $(RACE),$(GO_TEST) -race -timeout 60m -run '$(RACE_E2E)' $(E2E))

# All but the packages that run the real program, or wait on real time-outs. Those still have their tables checked.
SLOW := cmd/rackhand cmd/rackhand-lab ops ops/internal/test/e2e ops/internal/test/sim ops/internal/store tui \
	$(addprefix ops/internal/driver/,bmc/ipmi cluster/etcd disk ssh)
test-quick:
	go test $(filter-out $(addprefix %/rackhand/,$(SLOW)),$(shell go list -f '{{if or .TestGoFiles .XTestGoFiles}}{{.ImportPath}}{{end}}' ./...))
	go test ./tui ./cmd/rackhand -run 'Tables|Manual|Troubleshooting|KeyReference'
	go test $(SIM) -histories 40

HISTORIES ?= 100000
test-histories:
	go test -v -timeout 0 $(SIM) -histories $(HISTORIES)

# These tests look at code that they don't import, so Go's cache of results would miss a change.
test-compat:
	go test -count 1 $(COMPAT)
	go test -count 1 -run '^TestWhatWasReleased' ./ops/internal/test/e2e

# Run it at the commit that is released.
record-release:
	$(if $(RELEASE),,$(error name the release, as in: make record-release RELEASE=v1.1.0))
	mkdir 'ops/internal/test/e2e/testdata/releases/$(RELEASE)'
	cp inventory/testdata/every-key.yaml 'ops/internal/test/e2e/testdata/releases/$(RELEASE)'
	go test -count 1 $(COMPAT) -record '$(RELEASE)'
	go test -count 1 -run '^TestWhatWasReleased' ./ops/internal/test/e2e -record '$(RELEASE)'

test-peers: test-programs
	$(GO_TEST) $(RACE) -timeout 20m -tags peers -run '^TestPeer' \
		$$(grep -rl --include '*_test.go' '^func TestPeer' . | xargs -n 1 dirname | sort -u)

# The recordings are other people's, and are not part of the project. See docs/testing.md.
test-recordings:
	go test -count 1 -tags recordings -run '^TestRecorded' ./ops/internal/driver/bmc/redfish

test-metal: installer
	go test -count 1 -v -timeout 25m -tags metal -run '^TestMetal' ./ops/internal/test/e2e

# The package is only unpacked, never installed.
test-package: build
	root=$$(mktemp -d) && trap 'rm -rf "$$root"' EXIT && \
		.dist/pack '$(VERSION)' linux/$$(go env GOHOSTARCH) "$$root" deb && \
		dpkg-deb -x "$$root"/*.deb "$$root" && .dist/check "$$root/usr" '$(VERSION)'

test-secure-boot: installer
	go test -count 1 -v -timeout 45m -tags metal -run '^TestSignedBoot' ./ops/internal/test/e2e

test-debian: installer image bin/image/debian-4kn.img.zst
	go test -count 1 -v -timeout 90m -tags metal -run '^TestDebian' ./ops/internal/test/e2e

bin/kubenode/node.img: $(shell find ops/internal/test/peers/metal/kubenode -type f)
	ops/internal/test/peers/metal/kubenode/build.sh bin/kubenode

# STORY chooses what is done with the cluster once it has been created, as in STORY=Upgrade.
test-kubernetes: bin/kubenode/node.img
	go test -count 1 -v -timeout 3h -tags metal -run '^TestKubeadm$$/$(STORY)' $(E2E)

test-kills:
	go test -timeout 90m -run '^TestAKilledRun' ./ops/internal/test/e2e -kills 200
	go test -count 1 -tags peers -run '^TestPeerAKilledPassword' ./ops/internal/test/e2e -password-kills 50
	go test -count 1 -timeout 30m -tags peers -run '^TestPeerAKilledRecovery' ./ops/internal/test/e2e -recover-kills

# BENCH chooses benchmarks by name, and BENCHFLAGS takes -rounds N and -soak TIME. They run in a network namespace of their own.
BENCH ?= .
bench: build bin/released/rackhand $(if $(filter . Image%,$(BENCH)),image)
	go test -c -tags peers,bench -o bin/bench.test ./ops/internal/test/bench
	unshare --net sh -c 'ip link set lo up && exec "$$@"' sh \
		bin/bench.test -test.run '^$$' -test.bench '$(BENCH)' -test.benchtime 1x -bin $(CURDIR)/bin $(BENCHFLAGS)

RELEASED := c73e00e
bin/released/rackhand:
	source=$$(mktemp -d) && trap 'rm -rf "$$source"' EXIT && git archive $(RELEASED) | tar -xC "$$source" && \
		CGO_ENABLED=0 go -C "$$source" build -trimpath -o '$(CURDIR)/$@' ./cmd/rackhand

# go vet is pinned by go.mod's go line, and golangci-lint by .ci/conda-packages.
# Its cache is this checkout's own: findings hold paths, so one from another checkout misses its nolint comment.
lint: export GOLANGCI_LINT_CACHE ?= $(CURDIR)/bin/lint-cache
lint:
	go build ./...
	go vet -tags peers,metal,bench,recordings ./...
	$(or $(wildcard .ci/conda/bin/golangci-lint),golangci-lint) run

clean:
	rm -rf bin dist
