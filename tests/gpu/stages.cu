/*
 * Three stages on a real GPU, timed by CUDA events. A request is "STYLE ROUNDS", and the answer has
 * each stage's time. STYLE says what follows each stage: sync, item, nothing, or fence, which is a
 * sync with the host's clock around it. With "launches", the answer is the ns that a launch takes.
 */
#include <chrono>
#include <cuda_runtime.h>
#include <iostream>
#include <string>
#include <vector>

static int *device_word;

static void check(cudaError_t status)
{
	if (status == cudaSuccess)
		return;
	std::cerr << cudaGetErrorString(status) << '\n';
	exit(1);
}

__global__ void spin(long long cycles)
{
	for (const long long start = clock64(); clock64() - start < cycles;)
		continue;
}

static void launch(int count, long long cycles)
{
	void *arguments[] = { &cycles };

	while (count--)
		check(cudaLaunchKernel(spin, 1, 1, arguments));
}

/* A cycle is about half a nanosecond. */
#define STAGE(name, count, cycles)                                                                 \
	extern "C" __attribute__((noinline)) void name()                                           \
	{                                                                                          \
		launch(count, cycles);                                                             \
		__asm__ volatile("");                                                              \
	}

STAGE(stage_encode, 100, 300000)
STAGE(stage_denoise, 2500, 60000)
STAGE(stage_decode, 10, 6000000)

static double now_ns()
{
	const auto now = std::chrono::steady_clock::now().time_since_epoch();

	return std::chrono::duration<double, std::nano>(now).count();
}

struct call {
	int stage;
	cudaEvent_t before, after;
	double host_ns;
};

static call run_stage(int stage, const std::string &style)
{
	static void (*const stages[])() = { stage_encode, stage_denoise, stage_decode };
	call made = { stage };
	int word;

	check(cudaEventCreate(&made.before));
	check(cudaEventCreate(&made.after));
	check(cudaEventRecord(made.before));
	made.host_ns = now_ns();
	stages[stage]();
	check(cudaEventRecord(made.after));
	if (style == "item")
		check(cudaMemcpyAsync(&word, device_word, sizeof(word), cudaMemcpyDeviceToHost));
	if (style != "nothing")
		check(cudaStreamSynchronize(0));
	made.host_ns = now_ns() - made.host_ns;
	return made;
}

/* An event ends when the work before it does, or else at once: two are a settled time apart. */
static void generate(const std::string &style, int steps)
{
	std::vector<call> calls;
	double ns[3] = { 0 };

	check(cudaDeviceSynchronize());
	calls.push_back(run_stage(0, style));
	while (steps--)
		calls.push_back(run_stage(1, style));
	calls.push_back(run_stage(2, style));
	check(cudaDeviceSynchronize());
	for (const call &made : calls) {
		float ms;

		check(cudaEventElapsedTime(&ms, made.before, made.after));
		ns[made.stage] += style == "fence" ? made.host_ns : 1e6 * ms;
		check(cudaEventDestroy(made.before));
		check(cudaEventDestroy(made.after));
	}
	std::cout << "{\"stage_encode\": " << ns[0] << ", \"stage_denoise\": " << ns[1]
		  << ", \"stage_decode\": " << ns[2] << '}' << std::endl;
}

/* Too few to fill the queue. */
static void time_launches(int count)
{
	double start_ns;

	check(cudaDeviceSynchronize());
	start_ns = now_ns();
	launch(count, 0);
	std::cout << (now_ns() - start_ns) / count << std::endl;
}

int main(int argc, char **argv)
{
	std::string style;
	int count;

	check(cudaMalloc(&device_word, sizeof(*device_word)));
	time_launches(1);
	if (argc > 2)
		generate(argv[1], std::stoi(argv[2]));
	while (std::cin >> style >> count)
		style == "launches" ? time_launches(count) : generate(style, count);
	return 0;
}
