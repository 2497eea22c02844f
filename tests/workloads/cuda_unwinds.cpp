// Leaves the calls of cuda_forms.c by returning, by an exception, and by pthread_cancel, always
// with a lock held. It answers each line with how many of the nine left the lock free.
#include <cstdio>
#include <mutex>
#include <pthread.h>
#include <stdexcept>
#include <unistd.h>

using Work = void();
using Call = int(Work *);
extern "C" Call cuCtxSynchronize, cuLaunchKernel, cuModuleLoad;

namespace
{
struct Trial {
	Call *call;
	Work *work;
	std::mutex lock;
};

void returns()
{
	usleep(1000);
}

void throws()
{
	throw std::runtime_error("from a callback");
}

void is_cancelled()
{
	pthread_cancel(pthread_self());
	pause(); // the cancellation point
}

void *run(void *argument)
{
	auto *trial = static_cast<Trial *>(argument);

	try {
		const std::lock_guard<std::mutex> guard(trial->lock);

		trial->call(trial->work);
	} catch (const std::runtime_error &) {
		return nullptr;
	}
	return nullptr;
}

bool frees_the_lock(Call *call, Work *work)
{
	Trial trial{ call, work, {} };
	pthread_t thread;

	return !pthread_create(&thread, nullptr, run, &trial) && !pthread_join(thread, nullptr) &&
	       std::unique_lock<std::mutex>(trial.lock, std::try_to_lock);
}
} // namespace

int main()
{
	char line[32];

	do {
		int freed = 0;

		for (Call *call : { cuCtxSynchronize, cuLaunchKernel, cuModuleLoad }) {
			for (Work *work : { returns, throws, is_cancelled })
				freed += frees_the_lock(call, work);
		}
		printf("%d\n", freed);
		fflush(stdout);
	} while (fgets(line, sizeof(line), stdin));
	return 0;
}
