/* A lock of the whole process, which the caller of the library may fork at any moment. */
#pragma once

#include <pthread.h>

/*
 * A fork lacks the thread that held the lock, and so finds the lock free. What the lock guards must
 * therefore always be whole.
 */
#define PROCESS_MUTEX(name)                                                                        \
	static pthread_mutex_t name = PTHREAD_MUTEX_INITIALIZER;                                   \
	static void name##_reset(void)                                                             \
	{                                                                                          \
		pthread_mutex_init(&(name), NULL);                                                 \
	}                                                                                          \
	__attribute__((constructor)) static void name##_watch(void)                                \
	{                                                                                          \
		pthread_atfork(NULL, NULL, name##_reset);                                          \
	}                                                                                          \
	static pthread_mutex_t name /* takes the semicolon */
