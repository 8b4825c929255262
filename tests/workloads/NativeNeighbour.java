/** Native code that the profiler must see, and must not disturb. Arguments: the library, and what to do. */
public final class NativeNeighbour {
    private NativeNeighbour() {}

    /** Waits a millisecond in poll, and says whether a signal cut that short. */
    private static native boolean pollIsInterrupted();

    /** Runs a thread that the JVM never hears of for so much CPU time, and gives what it used. */
    private static native long runNativeThread(long nanoseconds);

    /** Spins with errno set, and says whether it changed. */
    private static native boolean errnoChanges(long nanoseconds);

    public static void main(String[] arguments) {
        System.load(arguments[0]);
        if (arguments[1].equals("thread")) {
            System.out.println("cpu " + runNativeThread(1_000_000_000));
            return;
        }
        int interrupted = 0;
        for (int i = 0; i < 600; i++) {
            Work.forCpu(1_000_000);
            interrupted += pollIsInterrupted() ? 1 : 0;
        }
        System.out.println("interrupted " + interrupted);
        System.out.println("errno " + (errnoChanges(100_000_000) ? 1 : 0));
    }
}
