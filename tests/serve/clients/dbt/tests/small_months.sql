select {{ dbt.date_trunc('month', 'ordered_at') }} as month, sum(amount) as total
from {{ source('shop', 'orders') }}
where {{ dbt.datediff('ordered_at', 'paid_at', 'day') }} < 2
group by 1
having sum(quantity) / count(*) < 19
