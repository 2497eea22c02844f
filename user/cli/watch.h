/* The time between attaching and reporting: with the live view, or in silence. */
#pragma once

#include "cli/live.h"
#include "cli/outputs.h"

enum ending {
	ENDING_NONE,
	ENDING_TARGET,	 /* all processes have ended */
	ENDING_DURATION, /* -d, or reports of intervals have nowhere to go */
	ENDING_KEYBOARD, /* q or Ctrl-C */
	ENDING_SIGNAL,	 /* from another process, or a hang-up */
};

/* Holds back the signals that end tracing. Returns the descriptor that they arrive on, or -1. */
int watch__take_signals(void);
/* Prints what is worth knowing about the plan to standard error. */
void watch__print_notes(struct process_group *group);
/* Announces that tracing has begun: by opening the view, if that works, or else in a line. */
struct view *watch__announce(const struct options *options, const struct group_plan *plan);
/* Keeps the outputs and the view, if there is one, up to date until tracing ends. */
enum ending watch__trace(struct outputs *outputs, struct live *live, int signals);
/* Waits for the process to end, or for a signal. */
void watch__wait(int exit_fd, int signals);
