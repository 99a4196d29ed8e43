package alreadyseen;

import static alreadyseen.Verdict.INVALID;
import static alreadyseen.Verdict.NEW;
import static alreadyseen.Verdict.SEEN;
import static alreadyseen.Verdict.UNKNOWN;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertInstanceOf;
import static org.junit.jupiter.api.Assertions.assertNotEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import alreadyseen.v1.Batch;
import alreadyseen.v1.Page;

import io.grpc.Status;

import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.io.TempDir;

import java.nio.file.Path;
import java.time.Duration;
import java.util.Arrays;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.FutureTask;
import java.util.stream.IntStream;

/**
 * Which adds share a batch, and what each caller is told, with every try under the test's control.
 */
@Timeout(300)
class MergingTest {
    private static TestServer server;
    private static int sites;

    // Each test has a site of its own, so that they can share the server.
    private final String site = "https://site" + sites++ + ".example/";
    private Relay relay;
    private Client client;

    @BeforeAll
    static void startServer(@TempDir Path folder) throws Exception {
        server = new TestServer(folder);
    }

    @AfterAll
    static void stopServer() {
        server.close();
    }

    @BeforeEach
    void start() throws Exception {
        relay = new Relay(server.address());
        client = builder().build();
    }

    @AfterEach
    void stop() {
        assertTrue(relay.isEmpty(), "a try too many");
        client.close();
        relay.close();
    }

    private ClientBuilder builder() {
        return new ClientBuilder(Map.of()).address(relay.address()).timeout(Duration.ofHours(1));
    }

    private void use(ClientBuilder builder) {
        client.close();
        client = builder.build();
    }

    private List<String> urls(String... paths) {
        return Arrays.stream(paths).map(path -> site + path).toList();
    }

    /** A request that is being sent by a thread of its own. */
    private static final class Caller {
        final Request request;
        final FutureTask<Verdicts> result;
        final Thread thread;

        Caller(Request request) {
            this.request = request;
            result = new FutureTask<>(request::send);
            thread = new Thread(result);
            thread.start();
        }

        Verdicts verdicts() throws Exception {
            return result.get();
        }

        AlreadySeenException failure() {
            Throwable cause = assertThrows(ExecutionException.class, result::get).getCause();
            return assertInstanceOf(AlreadySeenException.class, cause);
        }

        void interrupt() {
            thread.interrupt();
            assertEquals(Status.Code.CANCELLED, failure().status());
        }
    }

    /** Returns once the caller is waiting. */
    private Caller add(Inputs inputs) throws Exception {
        Caller caller = new Caller(client.request(Operation.ADD, inputs));
        TestServer.await("a caller", () -> caller.thread.getState() == Thread.State.TIMED_WAITING);
        return caller;
    }

    private Caller add(String... paths) throws Exception {
        return add(Inputs.urls(urls(paths)));
    }

    private Caller addLinks(String page, String... hrefs) throws Exception {
        return add(Inputs.links(List.of(hrefs), page));
    }

    /** Adds wait, and so merge, until this try has ended. */
    private Relay.Try occupyStream() throws Exception {
        new Caller(client.request(Operation.ADD, Inputs.urls(urls("first"))));
        return relay.next();
    }

    private static Batch unstamped(Batch batch) {
        return batch.toBuilder().clearResendAgeMs().build();
    }

    @Test
    void eachCallerGetsItsOwnAnswersFromOneBatch() throws Exception {
        Relay.Try first = occupyStream();
        Caller news = addLinks(site + "news/", "a", "../b");
        Caller plain = add(Inputs.urls(List.of(site + "b", "/relative", site + "c")));
        Caller sport = addLinks(site + "sport/", "mailto:ann@example.org", "a", "/news/a");
        first.pass();

        Batch merged = relay.next().pass();
        assertEquals(List.of(2, 3, 3), merged.getPagesList().stream().map(Page::getCount).toList());
        assertEquals(urls("news/a", "b"), news.verdicts().urlsToFetch());
        assertEquals(Map.of(), news.verdicts().rejections());
        assertEquals(List.of(SEEN, INVALID, NEW), plain.verdicts());
        assertEquals(Set.of(1), plain.verdicts().rejections().keySet());
        assertEquals(Optional.empty(), plain.verdicts().resolved(2));
        assertEquals(List.of(INVALID, NEW, SEEN), sport.verdicts());
        assertEquals(Set.of(0), sport.verdicts().rejections().keySet());
        assertEquals(urls("sport/a"), sport.verdicts().urlsToFetch());
    }

    @Test
    void onlyEqualOptionsMergeAndOnlyUpToTheBatchSize() throws Exception {
        use(builder().batchSize(4));
        Relay.Try first = occupyStream();
        Caller large = new Caller(client.request(Operation.ADD, Inputs.urls(urls("x", "y", "z"))));
        Relay.Try alone = relay.next();
        assertFalse(alone.isOnStream);
        alone.pass();
        assertEquals(List.of(NEW, NEW, NEW), large.verdicts());

        Caller fits = add("a", "b");
        Caller keys = add(Inputs.keys(urls("key")));
        Caller byAge = add(Inputs.urls(urls("old")).withMaxAge(Duration.ofDays(1)));
        Caller alsoFits = add("c", "d");
        Caller overflows = add("e");
        first.pass();
        Set<List<String>> batches = new HashSet<>();
        for (int i = 0; i < 4; i++) {
            batches.add(relay.next().pass().getUrisList());
        }
        assertEquals(Set.of(urls("a", "b", "c", "d"), urls(), urls("old"), urls("e")), batches);
        assertEquals(List.of(NEW, NEW), fits.verdicts());
        assertEquals(List.of(NEW, NEW), alsoFits.verdicts());
        assertEquals(List.of(NEW), keys.verdicts());
        assertEquals(List.of(NEW), overflows.verdicts());
        assertTrue(byAge.failure().getMessage().contains("keep_times"));
    }

    @Test
    void longBasesCountTowardsTheLimitOnAMergedBatch() throws Exception {
        String[] hrefs = IntStream.range(0, 40).mapToObj(i -> "/" + i).toArray(String[]::new);
        Relay.Try first = occupyStream();
        Caller one = addLinks(site + "x".repeat(60_000), hrefs);
        Caller other = addLinks(site + "y".repeat(60_000), hrefs);
        first.pass();
        assertEquals(40, relay.next().pass().getUrisCount());
        assertEquals(40, relay.next().pass().getUrisCount());
        assertEquals(
                40, one.verdicts().urlsToFetch().size() + other.verdicts().urlsToFetch().size());
    }

    @Test
    void aBadBaseFailsOnlyItsOwnCaller() throws Exception {
        Relay.Try first = occupyStream();
        Caller good = addLinks(site, "a", "first");
        Caller bad = addLinks("/not-absolute", "b");
        first.pass();
        assertEquals(3, relay.next().pass().getUrisCount());
        relay.next().pass();
        relay.next().pass();
        assertEquals(List.of(NEW, SEEN), good.verdicts());
        assertEquals(Status.Code.INVALID_ARGUMENT, bad.failure().status());
    }

    @Test
    void aRefusalAfterALostReplyGivesNoSeen() throws Exception {
        Relay.Try first = occupyStream();
        Caller plain = add("a");
        Caller links = addLinks(site, "b");
        first.pass();
        relay.next().loseReply();
        relay.next().fail(Status.INVALID_ARGUMENT);
        relay.next().pass();
        relay.next().pass();
        assertEquals(List.of(UNKNOWN), plain.verdicts());
        assertEquals(List.of(UNKNOWN), links.verdicts());
        assertEquals(urls("b"), links.verdicts().urlsToFetch());
    }

    @Test
    void aFailureOfTheWholeBatchGivesEachCallerItsOwnException() throws Exception {
        Relay.Try first = occupyStream();
        Caller one = add("a");
        Caller two = add("b", "c");
        first.pass();
        relay.next().fail(Status.NOT_FOUND);
        assertEquals(Status.Code.NOT_FOUND, one.failure().status());
        assertEquals(Status.Code.NOT_FOUND, two.failure().status());
        assertEquals(List.of(UNKNOWN), one.failure().verdicts());
        assertEquals(List.of(UNKNOWN, UNKNOWN), two.failure().verdicts());
    }

    @Test
    void aResendIsTheSameBatchWhoeverHasLeft() throws Exception {
        Relay.Try first = occupyStream();
        Caller leaves = add("a");
        Caller stays = add("b");
        first.pass();
        Relay.Try lost = relay.next();
        leaves.interrupt();
        lost.loseReply();

        Batch resend = relay.next().pass();
        assertTrue(resend.getResendAgeMs() > 0);
        assertEquals(lost.batch, unstamped(resend));
        assertEquals(List.of(NEW), stays.verdicts());
        assertEquals(List.of(NEW), leaves.request.send());
    }

    @Test
    void anotherCallerTakesOverFromOneThatIsInterruptedInAResend() throws Exception {
        Relay.Try first = occupyStream();
        List<Caller> callers = List.of(add("a"), add("b"));
        first.pass();
        Batch lost = relay.next().loseReply();
        relay.next();
        // The other one waits for its turn, or pauses.
        int trying =
                Arrays.toString(callers.get(0).thread.getStackTrace()).contains("Connection.call")
                        ? 0
                        : 1;
        callers.get(trying).interrupt();
        assertEquals(lost, unstamped(relay.next().pass()));
        assertEquals(List.of(NEW), callers.get(1 - trying).verdicts());
    }

    @Test
    void aCallerThatLeavesBeforeItsTurnIsNotSent() throws Exception {
        Relay.Try first = occupyStream();
        Caller leaves = add("a");
        Caller stays = add("b");
        leaves.interrupt();
        first.pass();
        assertEquals(urls("b"), relay.next().pass().getUrisList());
        assertEquals(List.of(NEW), stays.verdicts());

        Caller again = new Caller(leaves.request);
        relay.next().pass();
        assertEquals(List.of(NEW), again.verdicts());
    }

    @Test
    void aNewThatNobodyReceivedIsNotSeenForTheOthers() throws Exception {
        Relay.Try first = occupyStream();
        Caller leaves = add("a");
        Caller stays = addLinks(site + "news/", "/first", "../a#top", "/a", "/b");
        first.pass();
        Relay.Try merged = relay.next();
        leaves.interrupt();
        merged.pass();
        assertEquals(List.of(SEEN, UNKNOWN, SEEN, NEW), stays.verdicts());
        assertEquals(urls("a", "b"), stays.verdicts().urlsToFetch());
    }

    @Test
    void ifTheKeysCannotBeHadThenNoSeenIsTrusted() throws Exception {
        relay.failsCanonicalize = true;
        Relay.Try first = occupyStream();
        Caller leaves = add("a");
        Caller stays = add("first", "a#top", "b");
        Caller links = addLinks(site, "first", "a");
        first.pass();
        Relay.Try merged = relay.next();
        leaves.interrupt();
        merged.pass();
        assertEquals(List.of(UNKNOWN, UNKNOWN, NEW), stays.verdicts());
        assertEquals(List.of(UNKNOWN, UNKNOWN), links.failure().verdicts());

        relay.failsCanonicalize = false;
        assertEquals(urls("a"), links.request.send().urlsToFetch());
    }

    @Test
    void callersThatGaveUpCanEachCarryOnLater() throws Exception {
        use(builder().retryFor(Duration.ZERO));
        Relay.Try first = occupyStream();
        Caller one = add("a");
        Caller two = add("b", "first");
        first.pass();
        Batch lost = relay.next().loseReply();
        assertEquals(Status.Code.UNAVAILABLE, one.failure().status());
        assertEquals(Status.Code.UNAVAILABLE, two.failure().status());

        Caller again = new Caller(two.request);
        assertEquals(lost, unstamped(relay.next().pass()));
        assertEquals(List.of(NEW, SEEN), again.verdicts());
        assertEquals(List.of(NEW), one.request.send());
    }

    @Test
    void aSilentStreamTimesOutAndIsReplaced() throws Exception {
        use(builder().timeout(Duration.ofSeconds(1)));
        Caller caller = new Caller(client.request(Operation.ADD, Inputs.urls(urls("a"))));
        Relay.Try silent = relay.next();
        silent.carryOut();
        // On a busy machine, any try may time out.
        relay.passAll();
        assertEquals(List.of(NEW), caller.verdicts());
        assertEquals(List.of(SEEN, NEW), client.add(urls("a", "b")));
    }

    @Test
    void anIncompleteReplyHoldsUpOnlyTheCallersThatLackAVerdict() throws Exception {
        Relay.Try first = occupyStream();
        Caller answered = add("a");
        Caller unanswered = add("b");
        first.pass();
        Relay.Try merged = relay.next();
        var reply = merged.carryOut().toBuilder().setIncomplete(true);
        merged.reply(reply.setVerdicts(1, alreadyseen.v1.Verdict.VERDICT_UNKNOWN).build());
        assertEquals(List.of(NEW), answered.verdicts());

        Relay.Try resend = relay.next();
        Caller later = add("c");
        relay.next().pass();
        assertEquals(List.of(NEW), later.verdicts());
        assertEquals(merged.batch, unstamped(resend.pass()));
        assertEquals(List.of(NEW), unanswered.verdicts());
    }

    @Test
    void theNewBatchAfterAStaleReplyHasThePagesOfItsOwnLinks() throws Exception {
        Relay.Try first = occupyStream();
        Caller news = addLinks(site + "news/", "mailto:ann@example.org", "a");
        Caller sport = addLinks(site + "sport/", "a", "b");
        first.pass();
        Relay.Try merged = relay.next();
        server.shell(TestServer.ROOT, "alreadyseen filter clear default");
        merged.pass();

        Batch next = relay.next().pass();
        assertNotEquals(merged.batch.getRequestId(), next.getRequestId());
        assertEquals(List.of(1, 2), next.getPagesList().stream().map(Page::getCount).toList());
        assertEquals(urls("news/a"), news.verdicts().urlsToFetch());
        assertEquals(urls("sport/a", "sport/b"), sport.verdicts().urlsToFetch());
    }

    @Test
    void anOlderServerIsSentOneBaseInABatch() throws Exception {
        relay.lacksPages = true;
        Relay.Try first = occupyStream();
        Caller one = addLinks(site + "news/", "a");
        Caller other = addLinks(site + "sport/", "b");
        Caller same = addLinks(site + "news/", "c");
        first.pass();
        List<String> sent = relay.next().pass().getUrisList();
        List<String> alsoSent = relay.next().pass().getUrisList();
        assertEquals(Set.of(List.of("a", "c"), List.of("b")), Set.of(sent, alsoSent));
        assertEquals(urls("news/a"), one.verdicts().urlsToFetch());
        assertEquals(urls("sport/b"), other.verdicts().urlsToFetch());
        assertEquals(urls("news/c"), same.verdicts().urlsToFetch());
    }

    @Test
    void aServerThatTurnsOutToIgnorePagesLosesNoLink() throws Exception {
        Relay.Try first = occupyStream();
        Caller relative = addLinks(site + "news/", "a");
        Caller absolute = add("b");
        first.pass();
        Relay.Try merged = relay.next();
        relay.lacksPages = true;
        assertEquals(2, merged.pass().getPagesCount());
        relay.next().pass();
        relay.next().pass();
        assertEquals(urls("news/a"), relative.verdicts().urlsToFetch());
        assertEquals(List.of(UNKNOWN), absolute.verdicts());
    }

    @Test
    void closingEndsTheCallsThatAreSentAndThoseThatWait() throws Exception {
        Caller sent = new Caller(client.request(Operation.ADD, Inputs.urls(urls("a"))));
        relay.next();
        Caller waiting = add("b");
        client.close();
        assertEquals("the client is closed", sent.failure().getMessage());
        assertEquals("the client is closed", waiting.failure().getMessage());
        var late = assertThrows(AlreadySeenException.class, () -> client.add(urls("c")));
        assertEquals(Status.Code.CANCELLED, late.status());
    }

    @Test
    void oneStreamCarriesTheBatchesUntilItIsIdle() throws Exception {
        Relay.Try first = occupyStream();
        Caller second = add("a");
        first.pass();
        relay.next().pass();
        assertEquals(List.of(NEW), second.verdicts());
        assertEquals(1, relay.streamsOpened.get());

        TestServer.await("the stream to end", () -> relay.streamsEnded.get() == 1);
        occupyStream().pass();
        assertEquals(2, relay.streamsOpened.get());
    }
}
