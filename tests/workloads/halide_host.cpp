// Runs the pipelines that halide_pipelines.py has compiled, and can count what they allocate.
// It answers "NAME TIMES".
#include <algorithm>
#include <chrono>
#include <cstdint>
#include <iostream>
#include <map>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

// As in HalideRuntime.h, which Debian ships apart.
struct halide_buffer_t {
	uint64_t device, device_interface;
	float *host;
	uint64_t flags;
	uint8_t code, bits;
	uint16_t lanes;
	int32_t dimensions;
	int32_t (*dim)[4];
	void *padding;
};

extern "C" {
int serial(float scale, halide_buffer_t *out);
int parallel(float scale, halide_buffer_t *out);
void halide_profiler_report(void *user_context);
void halide_profiler_reset();
void *halide_default_malloc(void *user_context, size_t bytes);
void halide_default_free(void *user_context, void *block);
void halide_set_custom_malloc(void *(*)(void *, size_t));
void halide_set_custom_free(void (*)(void *, void *));
void halide_set_error_handler(void (*)(void *, const char *));
}
namespace imaging
{
int mangled(float scale, halide_buffer_t *out);
}

static std::mutex lock;
static std::map<void *, size_t> blocks;
static size_t allocations, allocated, live, peak;

static void *count_malloc(void *user_context, size_t bytes)
{
	const std::lock_guard<std::mutex> guard(lock);
	void *block = halide_default_malloc(user_context, bytes);

	blocks[block] = bytes;
	allocations++;
	allocated += bytes;
	live += bytes;
	peak = std::max(peak, live);
	return block;
}

static void count_free(void *user_context, void *block)
{
	const std::lock_guard<std::mutex> guard(lock);

	live -= blocks[block];
	halide_default_free(user_context, block);
}

static void run(const std::string &name, int rows)
{
	const int size = 400;
	std::vector<float> pixels(size_t{ size } * std::max(rows, size));
	int32_t dimensions[][4] = { { 0, size, 1 }, { 0, rows, size } };
	halide_buffer_t out = { 0, 0, pixels.data(), 0, 2, 32, 1, 2, dimensions };

	(name == "serial" ? serial : name == "parallel" ? parallel : imaging::mangled)(1, &out);
}

static void repeat(const std::string &word, int times)
{
	while (times--)
		run(word == "fail" ? "serial" : word, word == "fail" ? 1 : 400);
}

static void obey(const std::string &word, int times)
{
	if (word == "count") {
		halide_set_custom_malloc(times ? count_malloc : halide_default_malloc);
		halide_set_custom_free(times ? count_free : halide_default_free);
		allocations = allocated = peak = 0;
	} else if (word == "reset") {
		halide_profiler_report(nullptr);
		halide_profiler_reset();
	} else if (word == "small") {
		while (times--)
			run("serial", 100);
	} else if (word == "tall") {
		// It lasts many time slices, so even threads that share a CPU overlap.
		while (times--)
			run("parallel", 60000);
	} else if (word == "both") {
		std::thread other(repeat, "serial", times);

		repeat("parallel", times);
		other.join();
	} else {
		repeat(word, times);
	}
}

int main()
{
	std::string word;
	int times;

	halide_set_error_handler([](void *, const char *) {});
	std::cout << "\"ready\"" << std::endl;
	while (std::cin >> word >> times) {
		const auto start = std::chrono::steady_clock::now();

		obey(word, times);
		std::cout << "{\"ns\": " << (std::chrono::steady_clock::now() - start).count()
			  << ", \"allocations\": " << allocations << ", \"bytes\": " << allocated
			  << ", \"peak_bytes\": " << peak << "}" << std::endl;
	}
}
