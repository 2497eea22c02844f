/* Text from PyTorch that may quote a string which the program was given, such as a prompt. */
#pragma once

/*
 * Empties, in place, each string literal that a guard, a recompile's reason or a graph break gives
 * as a value. Names in quotes stay:
 *
 *	L['prompt'] == 'a red fox'	becomes		L['prompt'] == '...'
 *	L['cache']['a red fox']		becomes		L['cache']['...']
 *	tensor 'x' size mismatch	stays
 *
 * A literal of under three characters gets that many dots, so that the text never grows.
 */
void literals__hide(char *text);
