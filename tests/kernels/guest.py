"""Booting a kernel under QEMU to run one command, over the host's files and with no network."""

import lzma
import os
import select
import shlex
import shutil
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

# What 9p over virtio takes, each after those that it needs. A kernel may have any of them built in.
MODULES = [
    "virtio_ring",
    "virtio",
    "virtio_pci_legacy_dev",
    "virtio_pci_modern_dev",
    "virtio_pci",
    "netfs",
    "fscache",
    "9pnet",
    "9pnet_virtio",
    "9p",
]
BOOT_FLAGS = [
    "console=ttyS0",
    "quiet",
    "oops=panic",
    "panic=-1",
    # These only save time.
    "mitigations=off",
    "cryptomgr.notests",
    "rcupdate.rcu_expedited=1",
]
PROCESSORS = {
    "kvm": ["-cpu", "host", "-smp", "2"],
    # An instruction takes a nanosecond of the guest's time, however slow or busy the host is. So
    # probes cost what they do on hardware, and tests that compare clocks hold. A second processor
    # would only take turns with the first.
    "tcg": ["-cpu", "Nehalem", "-icount", "shift=0"],
}
SILENCE = 600  # seconds, for a busy host; a test that waits in vain gives up sooner, and says more


class GuestError(Exception):
    pass


def accelerator() -> str:
    """Some clouds have a /dev/kvm without the processor's support, which boots no stock kernel."""
    supported = {"vmx", "svm"} & set(Path("/proc/cpuinfo").read_text().split())
    try:
        os.close(os.open("/dev/kvm", os.O_RDWR))
    except OSError:
        return "tcg"
    return "kvm" if supported else "tcg"


class Kernel:
    """An image. Any modules are in ../lib/modules/RELEASE from it, as for one that is in /boot."""

    def __init__(self, image: str) -> None:
        self.image = Path(image).resolve()
        with self.image.open("rb") as file:
            setup = file.read(0x10000)
        # The kernel's Documentation/arch/x86/boot.rst has these offsets.
        if setup[0x202:0x206] != b"HdrS":
            raise GuestError(f"{image} is no x86 kernel: name a vmlinuz or a bzImage")
        version = 0x200 + int.from_bytes(setup[0x20E:0x210], "little")
        self.release = setup[version:].split()[0].decode()

    def modules(self) -> Iterator[bytes]:
        directory = self.image.parent.parent / "lib/modules" / self.release
        files = {path.name: path for path in directory.rglob("*.ko*")}
        for name in MODULES:
            if path := files.get(f"{name}.ko"):
                yield path.read_bytes()
            elif path := files.get(f"{name}.ko.xz"):
                yield lzma.decompress(path.read_bytes())


class Guest:
    """Its own files are kept in `directory`. It can write only to the environment's TMPDIR."""

    def __init__(self, kernel: Kernel, directory: Path) -> None:
        self.kernel, self.directory = kernel, directory

    def run(self, command: Sequence[str], environment: Mapping[str, str]) -> int:
        """Prints the command's output as it comes, and returns its status."""
        settings = [f"{name}={value}" for name, value in environment.items()]
        self.pack(shlex.join(["exec", "env", "-i", "-C", os.getcwd(), *settings, *command]))
        argv = self.qemu(environment["TMPDIR"])
        with subprocess.Popen(argv, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE) as qemu:
            assert qemu.stdout
            try:
                self.relay(qemu.stdout.fileno())
            finally:
                qemu.kill()
        if not (status := self.written("status").strip()):
            raise self.failure("died")
        return int(status)

    def pack(self, job: str) -> None:
        root = self.directory / "root"
        for name in ("bin", "host", "modules"):
            (root / name).mkdir(parents=True)
        shutil.copy("/bin/busybox", root / "bin")
        shutil.copy(Path(__file__).with_name("init"), root)
        (root / "job").write_text(job)
        for number, module in enumerate(self.kernel.modules()):
            (root / f"modules/{number:02}.ko").write_bytes(module)
        names = "\n".join(str(path.relative_to(root)) for path in sorted(root.rglob("*")))
        cpio = ["cpio", "--create", "--quiet", "--format=newc", "--file=../initramfs"]
        subprocess.run(cpio, input=names, text=True, cwd=root, check=True)

    def qemu(self, tmpdir: str) -> list[str]:
        share = "local,path=/,mount_tag=host,readonly=on,security_model=none,multidevs=remap"
        return [
            *("qemu-system-x86_64", "-nodefaults", "-display", "none", "-no-reboot"),
            *("-accel", accelerator(), *PROCESSORS[accelerator()], "-m", "2G", "-virtfs", share),
            *("-kernel", str(self.kernel.image), "-initrd", f"{self.directory}/initramfs"),
            *("-append", " ".join([*BOOT_FLAGS, f"TMPDIR={tmpdir}"])),
            *("-serial", f"file:{self.directory}/console"),
            *("-serial", "stdio"),
            *("-serial", f"file:{self.directory}/status"),
        ]

    def relay(self, pipe: int) -> None:
        """By whole lines, since other guests print too."""
        rest = b""
        try:
            while select.select([pipe], [], [], SILENCE)[0]:
                if not (more := os.read(pipe, 4096)):
                    return
                *lines, rest = (rest + more).split(b"\n")
                for line in lines:
                    self.say(line)
        finally:
            if rest:
                self.say(rest)
        raise self.failure(f"has said nothing for {SILENCE} s")

    def say(self, line: bytes) -> None:
        text = line.decode(errors="replace").rstrip().rpartition("\r")[2]  # as a terminal would
        print(f"{self.kernel.release}: {text}\n", end="", flush=True)

    def written(self, port: str) -> str:
        path = self.directory / port
        return path.read_text(errors="replace") if path.exists() else ""

    def failure(self, what: str) -> GuestError:
        return GuestError(f"{self.kernel.release} {what}. Its console:\n{self.written('console')}")
