package jtally;

/** The profiler of this JVM. */
public final class Profiler implements ProfilerMXBean {
    /** Who is asking: JMX clients may do less than the application. */
    private final String origin;

    Profiler(String origin) {
        this.origin = origin;
    }

    /**
     * Loads the agent from the jar, idle, unless the JVM has it already.
     *
     * @throws IllegalStateException if the agent cannot be loaded
     */
    public static Profiler get() {
        Library.load();
        Profiler profiler = new Profiler("api");
        profiler.call("load", "start=off");
        return profiler;
    }

    private String call(String operation, String argument) {
        return Native.call(origin, operation, argument);
    }

    @Override
    public boolean isRunning() {
        return Boolean.parseBoolean(call("running", ""));
    }

    @Override
    public String getSettings() {
        return call("settings", "");
    }

    @Override
    public String getStatus() {
        return call("status", "");
    }

    @Override
    public String getCpuPeriod() {
        return call("get", "cpu");
    }

    @Override
    public void setCpuPeriod(String period) {
        call("set", "cpu=" + period);
    }

    @Override
    public String getWallPeriod() {
        return call("get", "wall");
    }

    @Override
    public void setWallPeriod(String period) {
        call("set", "wall=" + period);
    }

    @Override
    public String getAllocPeriod() {
        return call("get", "alloc");
    }

    @Override
    public void setAllocPeriod(String period) {
        call("set", "alloc=" + period);
    }

    @Override
    public String getLive() {
        return call("get", "live");
    }

    @Override
    public void setLive(String state) {
        call("set", "live=" + state);
    }

    @Override
    public String getLockPeriod() {
        return call("get", "lock");
    }

    @Override
    public void setLockPeriod(String period) {
        call("set", "lock=" + period);
    }

    @Override
    public String getOffheapPeriod() {
        return call("get", "offheap");
    }

    @Override
    public void setOffheapPeriod(String period) {
        call("set", "offheap=" + period);
    }

    @Override
    public String getSafepoint() {
        return call("get", "safepoint");
    }

    @Override
    public void setSafepoint(String state) {
        call("set", "safepoint=" + state);
    }

    @Override
    public void start(String settings) {
        call("start", settings);
    }

    @Override
    public void configure(String settings) {
        call("configure", settings);
    }

    @Override
    public void stop() {
        call("stop", "");
    }

    @Override
    public String dump(String name) {
        return call("dump", name);
    }

    @Override
    public long openStream() {
        return Long.parseLong(call("openStream", ""));
    }

    @Override
    public byte[] readStream(long stream) {
        return Native.readStream(stream);
    }

    @Override
    public void closeStream(long stream) {
        call("closeStream", Long.toString(stream));
    }

    @Override
    public void startupDone() {
        call("startupDone", "");
    }
}
