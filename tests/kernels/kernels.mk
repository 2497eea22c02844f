# The end-to-end tests of tests/kernels/core.txt on other kernels, each in a guest of QEMU.
# KERNELS='IMAGE...' boots those instead of Debian's, and PYTEST_FLAGS runs other tests.
# TEST_PYTHONS='PATH...' runs those that depend on the interpreter, on these.

.PHONY: test-kernels

test-kernels: $(COMMAND)
	$(Q)scripts/install-packages busybox-static cpio qemu-system-x86
	$(Q)$(if $(KERNELS),echo $(KERNELS),scripts/find-kernels) > $(BUILD)/kernels
	$(AS_ROOT) EXECPROF=$(abspath $<) CI="$$CI" TEST_PYTHONS="$$TEST_PYTHONS" \
		$(PYTHON) tests/kernels/run.py $$(cat $(BUILD)/kernels) -- $(PYTEST_FLAGS)
