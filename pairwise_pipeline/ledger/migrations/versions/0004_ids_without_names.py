"""Choose an id without names for each request of revision 0001 that may yet be sent.

The ids of that revision held the samples' own IDs, which are often pupils' names. A request keeps its id
until it is claimed again, since the result tables and the provider's files know its last attempt by that.
"""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.add_column("requests", sa.Column("next_id", sa.Text))
    connection = op.get_bind()
    named = connection.exec_driver_sql(
        "SELECT key, former_id, first, second FROM requests "
        "WHERE former_id = custom_id AND state NOT IN ('answered', 'void')"
    ).all()
    if not named:
        return
    taken = {
        id_ for ids in connection.exec_driver_sql("SELECT custom_id, former_id FROM requests") for id_ in ids
    }
    rows = []
    for key, former_id, first, second in named:
        # Up to its first underscore, an id holds only the study's request_id_prefix.
        next_id = plain = f"{former_id.partition('_')[0]}_{first}_vs_{second}"
        copy = 1
        while next_id in taken:
            copy += 1
            next_id = f"{plain}-{copy}"
        taken.add(next_id)
        rows.append({"key": key, "next_id": next_id})
    connection.execute(sa.text("UPDATE requests SET next_id = :next_id WHERE key = :key"), rows)
