/** {@link Contention} among virtual threads. */
public final class VirtualContention {
    private VirtualContention() {}

    public static void main(String[] args) throws Exception {
        Phases.run(args, name -> {
            if (name.equals("idle")) {
                Thread.ofVirtual().name(name).start(VirtualContention::idle).join();
            } else {
                new Contention().run(name, Thread.ofVirtual().factory(), 200);
            }
        });
    }

    private static void idle() {
        try {
            Contention.idle();
        } catch (Exception failure) {
            throw new IllegalStateException(failure);
        }
    }
}
