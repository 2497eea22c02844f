/* A program with Python inside. It runs the script that it is given. */
#include <Python.h>

int main(int argc, char **argv)
{
	/* Naming these makes the linker move them out of libpython, into this program. */
	const PyTypeObject *volatile types[] = { &PyFunction_Type, &PyCode_Type };

	return types[0] == types[1] || Py_BytesMain(argc, argv);
}
