// LD_PRELOAD this to time a profiler's signal handlers from outside, so that all profilers are measured alike.
// At exit it prints "handlerCalls N", "handlerTotal NS", "handlerMedian NS" and "afterMain NS".
#define _GNU_SOURCE
#include <dlfcn.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <time.h>

typedef void (*Handler)(int, siginfo_t *, void *);
enum { BUCKET_NS = 20, BUCKETS = 1 << 14 };

static Handler wrapped[NSIG];
static atomic_long calls, total;
static long main_ended;
static atomic_int histogram[BUCKETS];

static void timing_handler(int signal, siginfo_t *info, void *context) {
    struct timespec before, after;
    clock_gettime(CLOCK_MONOTONIC, &before);
    wrapped[signal](signal, info, context);
    clock_gettime(CLOCK_MONOTONIC, &after);
    long nanos = (after.tv_sec - before.tv_sec) * 1000000000L + after.tv_nsec - before.tv_nsec;
    calls++;
    total += nanos;
    histogram[nanos / BUCKET_NS < BUCKETS ? nanos / BUCKET_NS : BUCKETS - 1]++;
}

int sigaction(int signal, const struct sigaction *action, struct sigaction *old) {
    int (*next)(int, const struct sigaction *, struct sigaction *) = dlsym(RTLD_NEXT, "sigaction");
    int is_sampling = signal == SIGPROF || signal == SIGVTALRM || signal == SIGSTKFLT || signal == SIGPWR;
    if (!is_sampling || !action || !(action->sa_flags & SA_SIGINFO)) return next(signal, action, old);
    struct sigaction timed = *action;
    wrapped[signal] = action->sa_sigaction;
    timed.sa_sigaction = timing_handler;
    return next(signal, &timed, old);
}

static long process_cpu(void) {
    struct timespec now;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &now);
    return now.tv_sec * 1000000000L + now.tv_nsec;
}

void Java_Metered_ended(void) {
    main_ended = process_cpu();
}

__attribute__((destructor)) static void print_times(void) {
    printf("afterMain %ld\n", process_cpu() - main_ended);
    long bucket = 0;
    for (long below = histogram[0]; 2 * below < calls && bucket + 1 < BUCKETS;) below += histogram[++bucket];
    printf("handlerCalls %ld\nhandlerTotal %ld\nhandlerMedian %ld\n", (long)calls, (long)total, bucket * BUCKET_NS);
}
