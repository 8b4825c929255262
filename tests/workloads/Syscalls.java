import java.io.FileInputStream;
import java.io.IOException;

/** One steady thread that spends part of its time in the kernel, and prints which share. */
public final class Syscalls {
    private Syscalls() {}

    public static void main(String[] arguments) throws IOException {
        long inRead = 0;
        long start = Work.cpu();
        try (FileInputStream random = new FileInputStream("/dev/urandom")) {
            byte[] buffer = new byte[64 * 1024];
            while (Work.cpu() - start < 2_000_000_000) {
                Work.compute(100_000);
                long before = Work.cpu();
                Work.sink += random.read(buffer);
                inRead += Work.cpu() - before;
            }
        }
        System.out.println("share " + (double) inRead / (Work.cpu() - start));
    }
}
