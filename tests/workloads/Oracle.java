/** The methods of tests/native/oracle.c, whose library the property "oracle" names. */
public final class Oracle {
    static {
        System.load(System.getProperty("oracle"));
    }

    private Oracle() {}

    /** Appends the stack, as JVMTI sees it, to traces.txt, and then uses this much CPU. */
    public static native void hold(int micros);

    public static native void callBack(Runnable task);

    public static native void redefine(Class<?> target, byte[] classFile);

    public static native void crash(long address);

    /** Usage: ADDRESS. Crashes in native code. */
    public static void main(String[] args) {
        hold(100_000);
        crash(Long.parseLong(args[0]));
    }
}
