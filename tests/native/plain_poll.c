/* A native library that does not expect poll to be interrupted. */
#include <jni.h>
#include <poll.h>
#include <stddef.h>

JNIEXPORT jint JNICALL Java_BlockingCalls_poll(JNIEnv *env, jclass type, jint milliseconds) {
    (void)env;
    (void)type;
    return poll(NULL, 0, milliseconds);
}
