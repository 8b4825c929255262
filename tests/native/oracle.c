// The native side of the workload Oracle: JVMTI's own stack traces, and calls in both directions.
#include <jni.h>
#include <jvmti.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { MOST_FRAMES = 512 };
static jvmtiEnv *jvmti;
static FILE *traces;

JNIEXPORT jint JNICALL JNI_OnLoad(JavaVM *vm, void *reserved) {
    (void)reserved;
    jvmtiCapabilities wanted = {.can_get_line_numbers = 1, .can_redefine_classes = 1};
    if ((*vm)->GetEnv(vm, (void **)&jvmti, JVMTI_VERSION_1_0) || (*jvmti)->AddCapabilities(jvmti, &wanted)) abort();
    traces = fopen("traces.txt", "w");
    return JNI_VERSION_1_6;
}

static long cpu_micros(void) {
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

JNIEXPORT __attribute__((noinline)) void oracle_spin(int micros) {
    for (long end = cpu_micros() + micros; cpu_micros() < end;) {
        for (volatile int i = 0; i < 2000; i++) {}
    }
}

static int line_of(jvmtiFrameInfo frame) {
    jint count, line = 0;
    jvmtiLineNumberEntry *table;
    if ((*jvmti)->GetLineNumberTable(jvmti, frame.method, &count, &table)) return 0;
    jlocation best = -1;
    for (int i = 0; i < count; i++) {
        if (table[i].start_location <= frame.location && table[i].start_location >= best) {
            best = table[i].start_location;
            line = table[i].line_number;
        }
    }
    (*jvmti)->Deallocate(jvmti, (unsigned char *)table);
    return line;
}

// Writes the caller's stack as one line of "Lclass;name:line" items, leaf first, and then uses the CPU.
JNIEXPORT void JNICALL Java_Oracle_hold(JNIEnv *env, jclass oracle, jint micros) {
    (void)oracle;
    jvmtiFrameInfo frames[MOST_FRAMES];
    jint count;
    if ((*jvmti)->GetStackTrace(jvmti, NULL, 0, MOST_FRAMES, frames, &count)) abort();
    for (int i = 0; i < count; i++) {
        jclass holder;
        char *class_name, *name;
        if ((*jvmti)->GetMethodDeclaringClass(jvmti, frames[i].method, &holder) ||
            (*jvmti)->GetClassSignature(jvmti, holder, &class_name, NULL) ||
            (*jvmti)->GetMethodName(jvmti, frames[i].method, &name, NULL, NULL)) {
            abort();
        }
        fprintf(traces, "%s%s:%d%c", class_name, name, line_of(frames[i]), i + 1 < count ? ' ' : '\n');
        (*jvmti)->Deallocate(jvmti, (unsigned char *)class_name);
        (*jvmti)->Deallocate(jvmti, (unsigned char *)name);
        (*env)->DeleteLocalRef(env, holder);
    }
    fflush(traces);
    oracle_spin(micros);
}

JNIEXPORT void JNICALL Java_Oracle_callBack(JNIEnv *env, jclass oracle, jobject task) {
    (void)oracle;
    (*env)->CallVoidMethod(env, task, (*env)->GetMethodID(env, (*env)->GetObjectClass(env, task), "run", "()V"));
    // Keeps the call from being a jump, and tells -Xcheck:jni that the exception is not overlooked.
    (*env)->ExceptionCheck(env);
}

JNIEXPORT void JNICALL Java_Oracle_redefine(JNIEnv *env, jclass oracle, jclass target, jbyteArray file) {
    (void)oracle;
    jbyte *bytes = (*env)->GetByteArrayElements(env, file, NULL);
    jvmtiClassDefinition definition = {target, (*env)->GetArrayLength(env, file), (unsigned char *)bytes};
    if ((*jvmti)->RedefineClasses(jvmti, 1, &definition)) abort();
    (*env)->ReleaseByteArrayElements(env, file, bytes, JNI_ABORT);
}

JNIEXPORT void JNICALL Java_Oracle_crash(JNIEnv *env, jclass oracle, jlong address) {
    (void)env;
    (void)oracle;
    *(volatile int *)address = 1;
}

// For the foreign function API.
JNIEXPORT void oracle_relay(void (*callback)(void)) {
    oracle_spin(200);
    callback();
    __asm__ volatile("");
}
