/** {@link Flicker} while virtual threads come, queue for locks and go. */
public final class VirtualFlicker {
    private VirtualFlicker() {}

    public static void main(String[] events) throws Exception {
        Flicker.forever("virtual", () -> new Contention().queue("virtual", Thread.ofVirtual().factory(), 3));
        Flicker.main(events);
    }
}
