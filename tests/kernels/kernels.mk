# make test-kernels, which docs/contributing.md describes.

.PHONY: test-kernels

test-kernels: $(COMMAND)
	$(Q)scripts/install-packages busybox-static cpio qemu-system-x86
	$(Q)$(if $(KERNELS),echo $(KERNELS),scripts/find-kernels) > $(BUILD)/kernels
	$(AS_ROOT) EXECPROF=$(abspath $<) CI="$$CI" TEST_PYTHONS="$$TEST_PYTHONS" \
		$(PYTHON) tests/kernels/run.py $$(cat $(BUILD)/kernels) -- $(PYTEST_FLAGS)
