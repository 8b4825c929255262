// With PLUGIN defined, a plug-in whose one function has that name. Without, the native method of the workload Plugins.
#include <dlfcn.h>
#include <jni.h>

#ifdef PLUGIN

long PLUGIN(long rounds) {
    volatile long sum = 0;
    for (long i = 0; i < rounds; i++) sum += i;
    return sum;
}

#else

JNIEXPORT jlong JNICALL Java_Plugins_run(JNIEnv *env, jclass type, jstring path, jstring name, jlong rounds) {
    (void)type;
    const char *path_text = (*env)->GetStringUTFChars(env, path, NULL);
    const char *name_text = (*env)->GetStringUTFChars(env, name, NULL);
    void *plugin = dlopen(path_text, RTLD_NOW);
    long (*function)(long) = dlsym(plugin, name_text);
    long result = function(rounds);
    dlclose(plugin);
    (*env)->ReleaseStringUTFChars(env, path, path_text);
    (*env)->ReleaseStringUTFChars(env, name, name_text);
    return result;
}

#endif
