"""The first schema."""

from alembic import op
from sqlalchemy import BigInteger, Column, Double, Index, Integer, LargeBinary, Text

revision = "0001"
down_revision = None

Serial = BigInteger().with_variant(Integer, "sqlite")
Sortable = Text().with_variant(Text(collation="C"), "postgresql")


def upgrade() -> None:
    op.create_table(
        "counts",
        Column("hash", BigInteger, primary_key=True),
        Column("scope", Text, primary_key=True),
        Column("label", Text, primary_key=True),
        Column("token", Text, nullable=False),
        Column("count", BigInteger, nullable=False),
        Column("first_lesson", BigInteger, nullable=False),
        Column("last_lesson", BigInteger, nullable=False),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "labels",
        Column("name", Text, primary_key=True),
        Column("position", Integer, nullable=False),
        Column("lessons", BigInteger, nullable=False),
    )
    op.create_table(
        "lessons",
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
    op.create_table(
        "lesson_tokens",
        Column("id", Serial, primary_key=True, autoincrement=False),
        Column("hashes", LargeBinary, nullable=False),
    )
    op.create_table(
        "counters",
        Column("name", Text, primary_key=True),
        Column("value", BigInteger, nullable=False),
    )
    op.create_table(
        "changes",
        Column("id", Serial, primary_key=True, autoincrement=False),
        Column("made_at", Double, nullable=False),
        Column("content", LargeBinary, nullable=False),
    )
    op.create_table(
        "deliveries",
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
    op.create_table(
        "delivery_words",
        Column("id", Sortable, primary_key=True),
        Column("words", LargeBinary, nullable=False),
    )
    op.create_table(
        "recipients",
        Column("address", Text, primary_key=True),
        Column("last_day", Integer, nullable=False),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "traffic",
        Column("hour", Integer, primary_key=True),
        Column("verdict", Text, primary_key=True),
        Column("band", Integer, primary_key=True),
        Column("messages", BigInteger, nullable=False),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "notices",
        Column("id", Sortable, primary_key=True),
        Column("teacher", Text, nullable=False),
        Column("text", Text, nullable=False),
    )
