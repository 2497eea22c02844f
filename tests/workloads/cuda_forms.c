/*
 * Not CUDA: entry points in each form that its libraries have. Each runs the function that it is
 * given, which may sleep or throw. Build it with -O2 and -fexceptions.
 */
typedef void work_fn(void);

static int run(work_fn *work)
{
	work();
	return 0;
}

__attribute__((visibility("hidden"))) int (*table[])(work_fn *work) = { run };
static volatile int latest_failure;

/* Drivers up to release 570 jump through a table. */
int cuCtxSynchronize(work_fn *work)
{
	return table[0](work);
}

/* Later ones call through it, and log a failure. */
int cuLaunchKernel(work_fn *work)
{
	const int status = table[0](work);

	if (__builtin_expect(status, 0))
		latest_failure = status;
	return status;
}

/* The runtime does the work itself. */
int cuModuleLoad(work_fn *work)
{
	return run(work);
}
