package jtally.test;

import static jtally.harness.Cli.assertFails;
import static jtally.harness.Cli.assertHolds;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import jtally.harness.Child;
import jtally.harness.Command;
import jtally.harness.Jdk;
import jtally.harness.Project;
import jtally.harness.Sandbox;
import org.junit.jupiter.api.Test;

/** {@code agent-path}, help, completions, pipes and exit codes. */
final class MannersTest {
    @Test
    void agentPathGivesTheBuiltLibraryAndMendsIt() throws Exception {
        Path cache = Sandbox.newFolder();
        Command command = Command.jtally("agent-path").env("XDG_CACHE_HOME", cache);
        Path library = Path.of(command.run().out().strip());
        assertTrue(library.startsWith(cache), library.toString());
        assertEquals(-1, Files.mismatch(library, Project.AGENT));

        Files.delete(library);
        Files.writeString(library, "cut short by a full disk");
        assertEquals(library.toString(), command.run().out().strip());
        assertFalse(Jdk.newest().workload("Idle").flags("-agentpath:" + library).run().recording().events().isEmpty());
    }

    @Test
    void agentPathAvoidsAFolderThatOthersCanChange() throws Exception {
        Path open = Sandbox.newFolder();
        Files.setAttribute(open, "unix:mode", 0777);
        Path cache = Files.createDirectory(open.resolve("cache"));
        Path home = Sandbox.newFolder();
        Child command = Command.jtally("agent-path").env("XDG_CACHE_HOME", cache).env("HOME", home).run();
        assertTrue(Path.of(command.out().strip()).startsWith(home), command.out());
    }

    @Test
    void helpHasExamplesAndTheSettings() throws Exception {
        for (String command : List.of("run", "record", "start", "top")) {
            String help = Command.jtally(command, "--help").run().out();
            assertHolds("Examples:\n  jtally " + command, help);
            assertHolds("cpu=10ms", help);
            assertFalse(help.contains("\033"), "colour in a pipe");
        }
        assertFails(2, "record", Command.jtally("recrod"));
    }

    @Test
    void bashCompletesACommand() throws Exception {
        String script = "source <(\"$0\" completions bash); COMP_WORDS=(jtally rec); COMP_CWORD=1; "
                + "_jtally jtally rec jtally; echo \"${COMPREPLY[@]}\"";
        assertEquals("record\n", Command.of("bash", "-c", script, Project.CLI).run().out());
    }

    @Test
    void aClosedPipeIsQuietButAFullDiskIsNot() throws Exception {
        String closed = "exec > >(true); wait $!; exec \"$0\" completions bash";
        assertEquals("", assertFails(141, "", Command.of("bash", "-c", closed, Project.CLI)).err());
        assertFails(1, "No space left", Command.of("sh", "-c", "\"$0\" completions bash >/dev/full", Project.CLI));
    }
}
