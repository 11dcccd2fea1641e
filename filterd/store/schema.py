"""The tables, as the newest migration leaves them. docs/database.md explains each column."""

from sqlalchemy import (
    BigInteger,
    Column,
    Double,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
)

REVISION = "0001"

# Only INTEGER makes a SQLite key the row's own number.
Serial = BigInteger().with_variant(Integer, "sqlite")
# IDs are compared as ranges, whatever the server's language.
Sortable = Text().with_variant(Text(collation="C"), "postgresql")

metadata = MetaData()

counts = Table(
    "counts",
    metadata,
    Column("hash", BigInteger, primary_key=True),
    Column("scope", Text, primary_key=True),
    Column("label", Text, primary_key=True),
    Column("token", Text, nullable=False),
    Column("count", BigInteger, nullable=False),
    Column("first_lesson", BigInteger, nullable=False),
    Column("last_lesson", BigInteger, nullable=False),
    sqlite_with_rowid=False,
)

labels = Table(
    "labels",
    metadata,
    Column("name", Text, primary_key=True),
    Column("position", Integer, nullable=False),
    Column("lessons", BigInteger, nullable=False),
)

lessons = Table(
    "lessons",
    metadata,
    Column("id", Serial, primary_key=True, autoincrement=False),
    Column("identity", LargeBinary, nullable=False),
    Column("label", Text, nullable=False),
    Column("teacher", Text, nullable=False),
    Column("source", Text, nullable=False),
    Column("taught_at", Double, nullable=False),
    Column("evidence", Double),
    Column("influence", Double, nullable=False),
    Column("weight", Integer, nullable=False),
    Column("personal_weight", Integer, nullable=False),
    Column("tokeniser", Integer, nullable=False),
    Column("sender", Text, nullable=False),
    Column("subject", Text, nullable=False),
    Index("lessons_by_identity", "identity"),
    Index("lessons_by_teacher", "teacher", "taught_at"),
    Index("lessons_by_source", "source", "taught_at"),
)

lesson_tokens = Table(
    "lesson_tokens",
    metadata,
    Column("id", Serial, primary_key=True, autoincrement=False),
    Column("hashes", LargeBinary, nullable=False),
)

counters = Table(
    "counters",
    metadata,
    Column("name", Text, primary_key=True),
    Column("value", BigInteger, nullable=False),
)

changes = Table(
    "changes",
    metadata,
    Column("id", Serial, primary_key=True, autoincrement=False),
    Column("made_at", Double, nullable=False),
    Column("content", LargeBinary, nullable=False),
)

deliveries = Table(
    "deliveries",
    metadata,
    Column("id", Sortable, primary_key=True),
    Column("identity", LargeBinary, nullable=False),
    Column("verdict", Text, nullable=False),
    Column("probability", Double, nullable=False),
    Column("scope", Text, nullable=False),
    Column("recipients", Text, nullable=False),
    Column("sender", Text, nullable=False),
    Column("subject", Text, nullable=False),
    Column("size", Integer, nullable=False),
    sqlite_with_rowid=False,
)

delivery_words = Table(
    "delivery_words",
    metadata,
    Column("id", Sortable, primary_key=True),
    Column("words", LargeBinary, nullable=False),
)

recipients = Table(
    "recipients",
    metadata,
    Column("address", Text, primary_key=True),
    Column("last_day", Integer, nullable=False),
    sqlite_with_rowid=False,
)

traffic = Table(
    "traffic",
    metadata,
    Column("hour", Integer, primary_key=True),
    Column("verdict", Text, primary_key=True),
    Column("band", Integer, primary_key=True),
    Column("messages", BigInteger, nullable=False),
    sqlite_with_rowid=False,
)

notices = Table(
    "notices",
    metadata,
    Column("id", Sortable, primary_key=True),
    Column("teacher", Text, nullable=False),
    Column("text", Text, nullable=False),
)
