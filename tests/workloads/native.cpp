// Native functions of every kind. A request is a name and a number; the answer is the workload's
// own count and clocks.
#include <csetjmp>
#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <dlfcn.h>
#include <iostream>
#include <map>
#include <stdexcept>
#include <string>
#include <thread>
#include <ucontext.h>
#include <unistd.h>
#include <vector>

#ifdef __clang__
#define KEEP __attribute__((noinline, used))
#else
#define KEEP __attribute__((noipa, used))
#endif

static long inside, outside;
static volatile long sink;

static long now()
{
	timespec time{};

	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec * 1000000000 + time.tv_nsec;
}

static void work()
{
	const long start = now();

	usleep(1000);
	inside += now() - start;
}

// The shapes that matter most are written out, so that no compiler has a say in them.
#define FUNCTION(name, body)                                                                       \
	extern "C" long name(long);                                                                \
	asm(".pushsection .text\n.globl " #name "\n.type " #name ", @function\n" #name ":\n"       \
	    ".cfi_startproc\n" body "\n.cfi_endproc\n.size " #name ", . - " #name "\n.popsection")

FUNCTION(straight, "endbr64; lea 1(%rdi), %rax; ret");
FUNCTION(only_returns, "ret");
FUNCTION(branches, "endbr64; test %rdi, %rdi; jz 1f; lea 1(%rdi), %rax; ret; 1: mov $1, %eax; ret");
// A uretprobe on the jump would overwrite the local.
FUNCTION(has_locals, "sub $24, %rsp; mov %rdi, (%rsp); jmp 1f; 1: mov (%rsp), %rax; inc %rax;"
		     "add $24, %rsp; ret");
FUNCTION(loops_to_start, "inc %rdi; test $7, %dil; jnz loops_to_start; mov %rdi, %rax; ret");
FUNCTION(loops_after_start, "mov $5, %ecx; 1: dec %ecx; jnz 1b; lea 1(%rdi), %rax; ret");
// A uretprobe would change its answer.
FUNCTION(reads_return_address, "push %rbx; mov 8(%rsp), %rax; pop %rbx; shr $44, %rax; ret");
FUNCTION(jumps_to_sleeps, "jmp sleeps");
FUNCTION(jumps_to_libc, "mov $100, %edi; jmp usleep@PLT");
FUNCTION(jumps_if_odd, "test $1, %dil; jnz labs@PLT; mov %rdi, %rax; ret");
FUNCTION(holds_data, "lea 1(%rdi), %rax; ret; .byte 0x06, 0xe8");

extern "C" {

KEEP long sleeps(long n)
{
	work();
	return sink = n;
}

KEEP long recurses(long n) // NOLINT(misc-no-recursion)
{
	sink = n ? recurses(n - 1) : sleeps(n);
	return n;
}

KEEP long switches(long n)
{
	switch (n % 6) {
	case 0:
		return getpid() > 0;
	case 1:
		return sink + 7;
	case 2:
		return getppid() >= 0;
	case 3:
		return sink * 3;
	case 4:
		return sink ^ n;
	default:
		return 5;
	}
}

KEEP long throws(long n)
{
	work();
	if (n % 2)
		throw std::runtime_error("odd");
	return n;
}

KEEP long is_thrown_through(long n)
{
	const std::string needs_cleaning(100, 'x');

	return throws(n) + static_cast<long>(needs_cleaning.size());
}

KEEP long catches(long n)
{
	try {
		return is_thrown_through(n);
	} catch (const std::runtime_error &) {
		return -1;
	}
}

static std::jmp_buf landing;

KEEP long leaps(long n)
{
	if (n % 2)
		std::longjmp(landing, 1); // NOLINT(cert-err52-cpp)
	return sink = n;
}

static ucontext_t home, away;

KEEP long switches_stack(long n)
{
	swapcontext(&away, &home);
	return sink = n;
}

KEEP long pauses(long n)
{
	std::string line;

	std::cout << "\"paused\"" << std::endl;
	std::getline(std::cin, line);
	return sink = n;
}
}

namespace model
{
struct Layer {
	static constexpr long bias = 1;
	KEEP long forward(long n) const
	{
		return sink = n + bias;
	}
	KEEP long forward(double x) const
	{
		return sink = static_cast<long>(x) - bias;
	}
	KEEP std::string name() const
	{
		return std::to_string(bias);
	}
};
} // namespace model

static long call_layer(long n)
{
	const model::Layer layer;

	return layer.forward(n) + layer.forward(n) + layer.forward(0.5) + layer.name()[0];
}

static long call_leaps(long n)
{
	return setjmp(landing) ? -1 : leaps(n); // NOLINT(cert-err52-cpp)
}

static long call_fiber(long n)
{
	static char stack[1 << 16];

	getcontext(&away);
	away.uc_stack = { stack, 0, sizeof(stack) };
	away.uc_link = &home;
	makecontext(
		&away, [] { switches_stack(0); }, 0);
	swapcontext(&home, &away);
	sink = branches(n);
	swapcontext(&home, &away);
	return n;
}

static long call_threads(long n)
{
	std::vector<std::thread> threads(4);

	for (auto &thread : threads)
		thread = std::thread([] {
			for (long i = 0; i < 500; i++)
				sink = branches(i);
		});
	for (auto &thread : threads)
		thread.join();
	return n;
}

static long call_plugin(long n)
{
	void *plugin = dlopen(std::getenv("PLUGIN"), RTLD_NOW);

	return reinterpret_cast<long (*)(long)>(dlsym(plugin, "plugin_step"))(n);
}

static long call_deep(long)
{
	return recurses(99);
}

/* clang-format off */
#define REQUEST(function) { #function, function }
/* clang-format on */

static void run(const std::string &name, long times)
{
	static const std::map<std::string, long (*)(long)> requests = {
		REQUEST(straight),
		REQUEST(only_returns),
		REQUEST(branches),
		REQUEST(has_locals),
		REQUEST(loops_to_start),
		REQUEST(loops_after_start),
		REQUEST(reads_return_address),
		REQUEST(jumps_to_sleeps),
		REQUEST(jumps_to_libc),
		REQUEST(jumps_if_odd),
		REQUEST(sleeps),
		REQUEST(switches),
		REQUEST(catches),
		REQUEST(pauses),
		REQUEST(call_layer),
		REQUEST(call_leaps),
		REQUEST(call_fiber),
		REQUEST(call_threads),
		REQUEST(call_plugin),
		REQUEST(call_deep),
	};
	long (*const function)(long) = requests.at(name);
	long sum = 0;

	inside = outside = sink = 0;
	for (long i = 0; i < times; i++) {
		const long start = now();

		sum += function(i);
		outside += now() - start;
	}
	std::printf("{\"sum\": %ld, \"inside\": %ld, \"outside\": %ld}\n", sum, inside, outside);
	std::fflush(stdout);
}

int main(int argc, char **argv)
{
	std::string name, rest;
	long times = 0;

	if (argc == 3) {
		run(argv[1], std::stol(argv[2]));
		return 0;
	}
	std::cout << "\"ready\"" << std::endl;
	while (std::cin >> name >> times && std::getline(std::cin, rest))
		run(name, times);
}
