// Runs a program once or more, and ends at once: runner FILE TIMES execute|step
#include <executorch/extension/module/module.h>
#include <executorch/extension/tensor/tensor.h>

#include <string>

#pragma GCC diagnostic ignored "-Wdeprecated-declarations" // stepping is experimental

using executorch::runtime::Error;

static Error step_through(executorch::runtime::Method &method)
{
	Error error = Error::Ok;

	while (error == Error::Ok)
		error = method.step();
	return error == Error::EndOfMethod ? method.reset_execution() : error;
}

int main(int argc, char **argv)
{
	executorch::extension::Module module(argv[1]);
	const auto input = executorch::extension::ones({ 1, 3, 36, 36 });

	if (module.load_forward() != Error::Ok)
		return 1;
	for (int left = std::stoi(argv[2]); left > 0; left--) {
		executorch::runtime::Method &method = *module.method("forward").get();

		if (method.set_input(input, 0) != Error::Ok ||
		    (argv[3] == std::string("step") ? step_through(method) : method.execute()) !=
			    Error::Ok)
			return 1;
	}
	return 0;
}
