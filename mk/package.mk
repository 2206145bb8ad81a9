PREFIX ?= /usr/local
BINDIR ?= $(PREFIX)/bin
DATADIR ?= $(PREFIX)/share
UNITDIR ?= $(PREFIX)/lib/systemd/system
DOCDIR := $(DATADIR)/doc/bpfpmu
EVENT_LISTS ?= build/event-lists
LISTDIR := $(DATADIR)/bpfpmu/event-lists
PACKAGE_DIR ?= $(BUILD)
INSTALLED := $(BINDIR)/bpfpmu $(DATADIR)/man/man1/bpfpmu.1 $(UNITDIR)/bpfpmu.service \
	$(DATADIR)/bash-completion/completions/bpfpmu

.PHONY: events events-if-possible install uninstall deb image
events:
	@scripts/fetch-event-lists $(EVENT_LISTS) '$(LINUX)'

# bpfpmu works without the lists, so a machine that can't fetch them still installs it.
events-if-possible:
	@[ -d $(EVENT_LISTS) ] || $(MAKE) -s events || \
		echo "Going on without the vendors' lists of events and metrics." >&2

install: $(BUILD)/bpfpmu events-if-possible
	install -D -m 755 $< '$(DESTDIR)$(BINDIR)/bpfpmu'
	install -D -m 644 docs/bpfpmu.1 '$(DESTDIR)$(DATADIR)/man/man1/bpfpmu.1'
	install -D -m 644 packaging/completion.bash \
		'$(DESTDIR)$(DATADIR)/bash-completion/completions/bpfpmu'
	sed 's|@BINDIR@|$(BINDIR)|' packaging/bpfpmu.service.in | \
		install -D -m 644 /dev/stdin '$(DESTDIR)$(UNITDIR)/bpfpmu.service'
	install -D -m 644 -t '$(DESTDIR)$(DOCDIR)/docs' $(wildcard docs/*.md)
	install -D -m 644 -t '$(DESTDIR)$(DOCDIR)' $(wildcard README.md) LICENSE
	find examples -type f -exec install -D -m 644 {} '$(DESTDIR)$(DOCDIR)/{}' \;
	rm -rf '$(DESTDIR)$(LISTDIR)'
	[ ! -d $(EVENT_LISTS) ] || { install -d '$(DESTDIR)$(LISTDIR)' && \
		cp -R $(EVENT_LISTS)/. '$(DESTDIR)$(LISTDIR)' && chmod -R a+rX '$(DESTDIR)$(LISTDIR)'; }

uninstall:
	rm -f $(foreach file,$(INSTALLED),'$(DESTDIR)$(file)')
	rm -rf '$(DESTDIR)$(DOCDIR)' '$(DESTDIR)$(DATADIR)/bpfpmu'

# Both take their libraries, or the versions of them, from this machine.
deb image:
	$(if $(filter build,$(BUILD)),,$(error make $@ can't cross-build: run it on that architecture))
	@scripts/install-packages build package
	@$(MAKE) -s -j$(JOBS) all events-if-possible
	@packaging/build-$@ $(VERSION) '$(PACKAGE_DIR)' $(EVENT_LISTS)
