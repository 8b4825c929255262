// The native methods of the workload NativeFrames. METHOD names the one that this copy of the library implements.
#include <jni.h>
#include <signal.h>
#include <stdlib.h>
#include <time.h>

#define KEEP __attribute__((noinline, noclone))

static volatile long sink;

static KEEP int compare(const void *left, const void *right) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    sink += now.tv_nsec;
    return *(const int *)left - *(const int *)right;
}

static KEEP void sort(void) {
    int numbers[512];
    for (int i = 0; i < 512; i++) numbers[i] = i * 7919 % 512;
    qsort(numbers, 512, sizeof(int), compare);
    sink += numbers[0];
}

static KEEP void on_signal(int number) {
    sort();
    sink += number;
}

// Half of the sorting happens in a signal handler.
static KEEP void work(void) {
    sort();
    raise(SIGURG);
    sink++;
}

JNIEXPORT void JNICALL METHOD(JNIEnv *env, jclass type, jint millis) {
    (void)env;
    (void)type;
    signal(SIGURG, on_signal);
    struct timespec start, now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &start);
    do {
        work();
        clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    } while ((now.tv_sec - start.tv_sec) * 1000 + (now.tv_nsec - start.tv_nsec) / 1000000 < millis);
}
