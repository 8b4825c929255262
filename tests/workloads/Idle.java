import java.io.IOException;

/** Prints "ready", and does nothing until its standard input ends. */
public final class Idle {
    private Idle() {}

    public static void main(String[] args) throws IOException {
        System.out.println("ready");
        while (System.in.read() >= 0) {
            continue;
        }
    }
}
