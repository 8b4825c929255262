import java.io.IOException;
import java.util.Random;
import java.util.stream.Collectors;
import org.apache.lucene.document.Document;
import org.apache.lucene.document.Field;
import org.apache.lucene.document.TextField;
import org.apache.lucene.index.DirectoryReader;
import org.apache.lucene.index.IndexWriter;
import org.apache.lucene.index.IndexWriterConfig;
import org.apache.lucene.index.Term;
import org.apache.lucene.search.FuzzyQuery;
import org.apache.lucene.search.IndexSearcher;
import org.apache.lucene.search.PhraseQuery;
import org.apache.lucene.store.ByteBuffersDirectory;

/** Usage: MILLISECONDS. Indexes and searches random text with Lucene. */
public final class Search {
    private static final Random RANDOM = new Random(1);

    private Search() {}

    public static void main(String[] args) throws IOException {
        long end = Work.cpu() + Long.parseLong(args[0]) * 1_000_000;
        long hits = 0;
        try (IndexWriter writer = new IndexWriter(new ByteBuffersDirectory(), new IndexWriterConfig())) {
            do {
                for (int i = 0; i < 500; i++) {
                    Document document = new Document();
                    String text = RANDOM.ints(60).mapToObj(unused -> word()).collect(Collectors.joining(" "));
                    document.add(new TextField("text", text, Field.Store.YES));
                    writer.addDocument(document);
                }
                try (DirectoryReader reader = DirectoryReader.open(writer)) {
                    IndexSearcher searcher = new IndexSearcher(reader);
                    for (int i = 0; i < 20; i++) {
                        hits += searcher.count(new PhraseQuery(3, "text", word(), word()));
                        hits += searcher.search(new FuzzyQuery(new Term("text", word())), 10).scoreDocs.length;
                    }
                }
            } while (Work.cpu() < end);
        }
        System.out.println("hits " + hits);
    }

    private static String word() {
        return Integer.toString((int) Math.exp(4 + 10 * RANDOM.nextDouble()), 36);
    }
}
