package jtally;

/**
 * Controls the profiler: as the MBean {@code jtally:type=Profiler}, or through {@link Profiler#get}. Any thread may
 * call it. A wrong setting or name throws IllegalArgumentException and changes nothing; whatever else cannot be done
 * throws IllegalStateException.
 */
public interface ProfilerMXBean {
    boolean isRunning();

    /** Every setting in force, in the syntax that {@link #start} takes. */
    String getSettings();

    /** Counts of samples, losses and throttled events, and the profiler's own cost. */
    String getStatus();

    /** The setting {@code cpu}, such as "10ms" or "off". Like those below, it takes effect at once. */
    String getCpuPeriod();

    void setCpuPeriod(String period);

    String getWallPeriod();

    void setWallPeriod(String period);

    /** The setting {@code alloc}, in bytes between samples, such as "512k". */
    String getAllocPeriod();

    void setAllocPeriod(String period);

    /** "on" or "off". */
    String getLive();

    void setLive(String state);

    String getLockPeriod();

    void setLockPeriod(String period);

    String getOffheapPeriod();

    void setOffheapPeriod(String period);

    /** "on" or "off". */
    String getSafepoint();

    void setSafepoint(String state);

    /** Begins a recording, with settings such as "cpu=1ms,alloc". */
    void start(String settings);

    /** Changes the given settings of the running recording. */
    void configure(String settings);

    /** Ends the recording and finishes its file. */
    void stop();

    /** Writes what is recorded so far to that name in {@code dir}, and returns the full path. Recording goes on. */
    String dump(String name);

    /** Opens what is recorded so far, in the JFR format. */
    long openStream();

    /** The stream's next bytes, or null at its end. */
    byte[] readStream(long stream);

    void closeStream(long stream);

    /** Ends the start-up phase. */
    void startupDone();
}
